"""What the jobs share. Models have the same sizes, so that a device compiles few kernels."""

import torch

JOBS = {}
WORDS = ["<pad>", "<unk>", *(f"w{index}" for index in range(30))]


def job(function):
    """It returns a list of tensors or of lists of numbers.

    A name that ends in `_ranks` also runs under torchrun, and gives the same as in one process.
    One with `_bf16` or `_fp16` computes in that on an accelerator.
    """
    JOBS[function.__name__] = function
    return function


def accelerator():
    return torch.accelerator.current_accelerator(check_available=True)


def tokens():
    return torch.randint(2, len(WORDS), (16, 8), generator=torch.Generator().manual_seed(1))


def points(batch_size=4):
    x = torch.randn(16, 16, generator=torch.Generator().manual_seed(1))
    pairs = torch.utils.data.TensorDataset(x, x.flip(1))
    return torch.utils.data.DataLoader(pairs, batch_size, pin_memory=bool(accelerator()))


def perceptron(dropout=0.0):
    torch.manual_seed(0)
    nn = torch.nn
    return nn.Sequential(nn.Linear(16, 16), nn.SiLU(), nn.Dropout(dropout), nn.Linear(16, 16))


def llama(**options):
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = dict(hidden_size=16, intermediate_size=16, num_attention_heads=2, num_hidden_layers=2)
    special = dict(pad_token_id=0, bos_token_id=None, eos_token_id=None)
    config = LlamaConfig(
        vocab_size=len(WORDS), initializer_range=0.3, **sizes, **special, **options
    )
    return LlamaForCausalLM(config)


def tokenizer():
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    words = Tokenizer(models.WordLevel({word: at for at, word in enumerate(WORDS)}, "<unk>"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", unk_token="<unk>")


def weights(model):
    return torch.cat([each.detach().cpu().float().flatten() for each in model.parameters()])
