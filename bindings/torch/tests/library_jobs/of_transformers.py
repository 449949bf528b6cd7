"""transformers and sentence-transformers."""

import os

import torch

from shared import accelerator, job, llama, tokenizer, tokens, weights

GREEDY = dict(max_new_tokens=3, do_sample=False)


def trainer(model, **options):
    from transformers import Trainer, TrainingArguments

    usual = dict(
        per_device_train_batch_size=4 // int(os.environ.get("WORLD_SIZE", 1)),
        per_device_eval_batch_size=4,
        train_sampling_strategy="sequential",
        max_steps=3,
        logging_steps=1,
        learning_rate=1e-2,
        adam_epsilon=1e-3,  # With less, a gradient that is all rounding still takes a whole step.
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    if not accelerator():
        options |= dict(use_cpu=True, fp16=False, tf32=None)
    rows = [{"input_ids": row, "labels": row} for row in tokens()]
    arguments = TrainingArguments("out", **usual | options)
    return Trainer(model, arguments, train_dataset=rows, eval_dataset=rows)


def losses(runner, **options):
    runner.train(**options)
    return [entry["loss"] for entry in runner.state.log_history if "loss" in entry]


def generated(model, **options):
    prompt = tokens()[:4].to(model.device)
    return model.generate(prompt, attention_mask=torch.ones_like(prompt), **GREEDY | options)


@job
def trainer_ranks():
    runner = trainer(llama())
    return [losses(runner), [runner.evaluate()["eval_loss"]], weights(runner.model)]


@job
def trainer_bf16():
    return [losses(trainer(llama(), bf16=True, tf32=True, gradient_checkpointing=True))]


@job
def trainer_fp16():
    return [losses(trainer(llama(), fp16=True, gradient_accumulation_steps=2))]


@job
def trainer_resumes_with_the_same_dropout():
    options = dict(save_strategy="steps", save_steps=1)
    whole = losses(trainer(llama(attention_dropout=0.5), **options))
    resumed = trainer(llama(attention_dropout=0.5), **options)
    assert losses(resumed, resume_from_checkpoint="out/checkpoint-1") == whole
    return []


@job
def trainer_counts_memory():
    metrics = trainer(llama(), skip_memory_metrics=False).train().metrics
    assert not accelerator() or metrics["train_mem_gpu_alloc_delta"] > 0
    return [[metrics["train_loss"]]]


@job
def pipeline_generates():
    from transformers import pipeline

    writer = pipeline("text-generation", llama().eval(), tokenizer=tokenizer())
    texts = writer(["w1 w2 w3 w4 w5 w6 w7 w8"] * 4, batch_size=4, **GREEDY)
    return [list(texts[0][0]["generated_text"].encode())]


def loaded(**options):
    from transformers import AutoModelForCausalLM

    llama().save_pretrained("model")
    return AutoModelForCausalLM.from_pretrained("model", **options)


@job
def device_map_auto():
    return [generated(loaded(device_map="auto"))]


@job
def device_map_offloads():
    room = {0: "14KB", "cpu": "10KB"} if accelerator() else None
    model = loaded(device_map="auto", max_memory=room, offload_folder="offloaded")
    assert not accelerator() or {0, "disk"} <= {*model.hf_device_map.values()}
    return [generated(model)]


@job
def generate_offloads_its_cache():
    kind = "offloaded" if accelerator() else "dynamic"
    return [generated(loaded(device_map="auto"), cache_implementation=kind)]


@job
def sentence_transformers_encodes():
    from sentence_transformers import SentenceTransformer

    llama().model.save_pretrained("model")
    tokenizer().save_pretrained("model")
    model = SentenceTransformer("model")
    vectors = model.encode(["w1 w2 w3 w4 w5 w6 w7 w8", "w9"] * 2, convert_to_tensor=True)
    return [vectors, model.similarity(vectors, vectors)]
