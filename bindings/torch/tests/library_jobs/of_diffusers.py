"""diffusers."""

import torch

from shared import accelerator, job


def painter():
    from diffusers import DDIMPipeline, DDIMScheduler, UNet2DModel

    unet = UNet2DModel(
        sample_size=4,
        block_out_channels=[16],
        down_block_types=["DownBlock2D"],
        up_block_types=["UpBlock2D"],
        layers_per_block=1,
        norm_num_groups=4,
    )
    pipeline = DDIMPipeline(unet, DDIMScheduler())
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def picture(pipeline):
    generator = torch.Generator().manual_seed(0)
    return [pipeline(num_inference_steps=2, generator=generator, output_type="np").images]


@job
def diffusers_loads_onto_the_device():
    from diffusers import DiffusionPipeline

    painter().save_pretrained("painter")
    placement = "balanced" if accelerator() else None
    return picture(DiffusionPipeline.from_pretrained("painter", device_map=placement))


@job
def diffusers_offloads_models():
    pipeline = painter()
    if accelerator():
        pipeline.enable_model_cpu_offload()
    return picture(pipeline)


@job
def diffusers_offloads_layers():
    pipeline = painter()
    if accelerator():
        pipeline.enable_sequential_cpu_offload()
    return picture(pipeline)
