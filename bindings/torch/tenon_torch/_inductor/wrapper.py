"""The Python module that Inductor writes around a graph's kernels."""

from typing import Any

from torch._inductor import config
from torch._inductor.codegen.common import DeviceOpOverrides
from torch._inductor.codegen.wrapper import PythonWrapperCodegen
from torch._inductor.virtualized import V

from .._devices import DEVICE_TYPE


class DeviceText(DeviceOpOverrides):  # type: ignore[misc]
    def import_get_raw_stream_as(self, name: str) -> str:
        return f"{name} = lambda index: torch.tenon.current_stream(index).cuda_stream"

    def set_device(self, index: int) -> str:
        return "pass"  # The guard has.

    def device_guard(self, index: int) -> str:
        return f"torch.accelerator.device_index({index})"

    def current_stream(self) -> str:
        return "torch.accelerator.current_stream()"

    def synchronize(self) -> str:
        return "torch.accelerator.synchronize()"


class Wrapper(PythonWrapperCodegen):  # type: ignore[misc]
    @staticmethod
    def create(is_subgraph: bool, *args: Any, **kwargs: Any) -> PythonWrapperCodegen:
        return PythonWrapperCodegen.create(True, *args, **kwargs) if is_subgraph else Wrapper()

    def write_header(self) -> None:
        super().write_header()
        self.header.writeline(
            f"from {__package__} import replay as tenon_replay, runtime as tenon_runtime"
        )
        self.header.writeline("assert_size_stride = assert_tensor_metadata = tenon_runtime.conform")

    def generate_after_suffix(self, result: Any) -> None:
        super().generate_after_suffix(result)
        graph = V.graph
        if config.triton.cudagraphs and _stays_on_one_device(graph):
            outputs = graph.graph.output_node().meta.get("user_visible_output_idxs", ())
            facts = (
                next(iter(graph.device_idxs)),
                sorted(graph.mutated_input_idxs),
                [] if graph.is_backward else sorted(outputs),
                graph.is_backward,
            )
            result.writeline(f"call = tenon_replay.replayed(call, *{facts!r})")


def _stays_on_one_device(graph: Any) -> bool:
    """A replay would leave out any work on the CPU, and keep the old values of its tensors."""
    devices = {device for device in graph.device_node_mapping if device.type != "meta"}
    return [device.type for device in devices] == [DEVICE_TYPE] and len(graph.device_idxs) == 1
