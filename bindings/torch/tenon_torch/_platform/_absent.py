"""The public names of torch.cuda that torch.tenon lacks, each with the reason."""

_BY_REASON = {
    "it belongs to NVIDIA's own runtime or libraries": """
        cudart check_error cudaStatus CudaError DeferredCudaCallError current_blas_handle
        current_solver_handle get_gencode_flags has_magma GreenContext execute_on_streams jiterator
        nccl tunable gds profiler
    """,
    "it reads NVIDIA's management library, which has no counterpart among the plugins": """
        clock_rate device_memory_used list_gpu_processes memory_usage power_draw temperature
        utilization
    """,
    "Tenon's allocator cannot be replaced or steered, and only graphs have pools": """
        CUDAPluggableAllocator change_current_allocator caching_allocator_alloc
        caching_allocator_delete caching_allocator_enable caching_allocator_disabled MemPool
        HostMemPool LocalizedAllocator use_mem_pool
    """,
    "Tenon's allocator keeps no such history": """
        memory_snapshot reset_accumulated_host_memory_stats reset_peak_host_memory_stats
    """,
    "Tenon could not tell when another library destroys the stream": """
        ExternalStream get_stream_from_external
    """,
    "Tenon does not report waits for the device, but a graph capture refuses them": """
        set_sync_debug_mode get_sync_debug_mode
    """,
    "it inspects CUDA's own graphs": "export_dot export_graph_data graph_annotations",
    "there are no sparse tensor types": "sparse",
    "PyTorch has deprecated typed storages: use Tensor.untyped_storage()": """
        BFloat16Storage BoolStorage ByteStorage CharStorage ComplexDoubleStorage ComplexFloatStorage
        DoubleStorage FloatStorage HalfStorage IntStorage LongStorage ShortStorage
    """,
}

REASONS = {name: reason for reason, names in _BY_REASON.items() for name in names.split()}
