"""Ten whole programs, as people write them for PyTorch. Weights and inputs are random.

    step = prepare("gpt2_train", Form(torch.device("cuda")))
    loss, gradient_norm = step()

A step only queues its work. It returns results that are the same on every device, up to rounding.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import torch
import torch.nn.functional as F
import torchvision
import transformers
from torch import Tensor

Step: TypeAlias = Callable[[], tuple[Tensor, ...]]
T = TypeVar("T")


@dataclass(frozen=True)
class Form:
    """How a program runs. The full form computes in bfloat16, and the small one in float32."""

    device: torch.device
    small: bool = False
    compiled: bool = False

    def pick(self, full: T, small: T) -> T:
        return small if self.small else full

    @property
    def dtype(self) -> torch.dtype:
        return self.pick(torch.bfloat16, torch.float32)

    def integers(self, *shape: int, below: int = 30000) -> Tensor:
        return torch.randint(below, shape).to(self.device)

    def images(self, count: int) -> Tensor:
        side = self.pick(224, 64)
        return torch.randn(count, 3, side, side).to(self.device)

    def placed(self, model: Any) -> Any:
        model.to(self.device)
        return torch.compile(model) if self.compiled else model

    def inference(self, model: Any, result_of: Callable[[Any], Tensor], dtype: Any = None) -> Step:
        model = self.placed(model.eval().to(dtype or self.dtype))

        def step() -> tuple[Tensor, ...]:
            with torch.inference_mode():
                return (result_of(model),)

        return step

    def training(
        self,
        model: Any,
        loss_of: Callable[[Any], Tensor],
        method: Any = torch.optim.AdamW,
        mixed: bool = True,
    ) -> Step:
        model = self.placed(model.train())
        optimizer = method(model.parameters(), lr=1e-4)

        def step() -> tuple[Tensor, ...]:
            with torch.autocast(self.device.type, torch.bfloat16, enabled=mixed and not self.small):
                loss = loss_of(model)
            loss.backward()
            norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
            optimizer.zero_grad()
            return loss.detach(), norm

        return step


Program: TypeAlias = Callable[[Form], Step]
PROGRAMS: dict[str, Program] = {}


def program(make: Program) -> Program:
    PROGRAMS[make.__name__] = make
    return make


def prepare(name: str, form: Form) -> Step:
    """Weights and inputs are drawn on the CPU from one seed, so every device gets the same."""
    torch.manual_seed(0)
    return PROGRAMS[name](form)


def llama(form: Form) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=32000,
        hidden_size=form.pick(2048, 128),
        intermediate_size=form.pick(8192, 256),
        num_hidden_layers=form.pick(8, 2),
        num_attention_heads=form.pick(32, 4),
        num_key_value_heads=form.pick(8, 2),
        eos_token_id=None,
    )
    return transformers.LlamaForCausalLM(config)


@program
def resnet_infer(form: Form) -> Step:
    images = form.images(form.pick(64, 2)).to(form.dtype)
    return form.inference(torchvision.models.resnet50(), lambda model: model(images))


@program
def resnet_train(form: Form) -> Step:
    images = form.images(form.pick(64, 4))
    labels = form.integers(len(images), below=1000)
    return form.training(
        torchvision.models.resnet50(),
        lambda model: F.cross_entropy(model(images), labels),
        torch.optim.SGD,
    )


@program
def vit_train(form: Form) -> Step:
    images = form.images(form.pick(64, 2))
    labels = form.integers(len(images), below=2)
    config = transformers.ViTConfig(image_size=images.shape[-1], num_hidden_layers=form.pick(12, 2))
    return form.training(
        transformers.ViTForImageClassification(config),
        lambda model: model(images, labels=labels).loss,
    )


@program
def bert_infer(form: Form) -> Step:
    batch, length = form.pick((64, 384), (2, 32))
    tokens = form.integers(batch, length)
    unpadded = (torch.arange(length) < torch.randint(8, length, (batch, 1))).long().to(form.device)
    config = transformers.BertConfig(num_hidden_layers=form.pick(12, 2))
    return form.inference(
        transformers.BertModel(config), lambda model: model(tokens, unpadded).pooler_output
    )


@program
def gpt2_train(form: Form) -> Step:
    tokens = form.integers(*form.pick((8, 1024), (2, 32)))
    config = transformers.GPT2Config(
        n_layer=form.pick(12, 2), embd_pdrop=0, attn_pdrop=0, resid_pdrop=0
    )
    return form.training(
        transformers.GPT2LMHeadModel(config), lambda model: model(tokens, labels=tokens).loss
    )


@program
def llama_train(form: Form) -> Step:
    tokens = form.integers(2, form.pick(2048, 32))
    return form.training(llama(form), lambda model: model(tokens, labels=tokens).loss)


@program
def llama_prefill(form: Form) -> Step:
    tokens = form.integers(1, form.pick(8192, 64))
    return form.inference(llama(form), lambda model: model(tokens, logits_to_keep=1).logits)


@program
def llama_sample(form: Form) -> Step:
    """Gives the filtered scores of the first new token, as the rest depend on random numbers."""
    prompts = form.integers(form.pick(8, 2), 16)

    def sample(model: Any) -> Tensor:
        return model.generate(
            prompts,
            attention_mask=torch.ones_like(prompts),
            max_new_tokens=form.pick(32, 4),
            do_sample=True,
            top_k=50,
            top_p=0.9,
            repetition_penalty=1.1,
            pad_token_id=0,
            output_scores=True,
            return_dict_in_generate=True,
            # With that, generate() compiles its step itself, with mode="reduce-overhead".
            cache_implementation="static" if form.compiled else None,
        ).scores[0]

    return form.inference(llama(form), sample)


@program
def whisper_infer(form: Form) -> Step:
    batch, layers, heads = form.pick((8, 12, 12), (1, 1, 6))
    config = transformers.WhisperConfig(
        d_model=64 * heads,
        encoder_layers=layers,
        decoder_layers=layers,
        encoder_attention_heads=heads,
        decoder_attention_heads=heads,
        encoder_ffn_dim=256 * heads,
        decoder_ffn_dim=256 * heads,
    )
    spectra = torch.randn(batch, 80, 3000).to(form.device, form.dtype)
    tokens = form.integers(batch, 32)
    return form.inference(
        transformers.WhisperModel(config),
        lambda model: model(spectra, decoder_input_ids=tokens).last_hidden_state,
    )


@program
def moe_infer(form: Form) -> Step:
    config = transformers.MixtralConfig(
        vocab_size=32000,
        hidden_size=form.pick(1024, 64),
        intermediate_size=form.pick(2048, 128),
        num_hidden_layers=form.pick(4, 1),
        num_attention_heads=form.pick(16, 4),
        num_key_value_heads=4,
    )
    tokens = form.integers(*form.pick((8, 512), (1, 16)))
    return form.inference(
        transformers.MixtralModel(config), lambda model: model(tokens).last_hidden_state
    )
