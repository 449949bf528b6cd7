"""peft."""

from of_transformers import generated, loaded, losses, trainer
from shared import job, llama


@job
def peft_trains_saves_loads_and_merges():
    from peft import LoraConfig, PeftModel, get_peft_model, load_peft_weights

    config = LoraConfig(r=16, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    model = get_peft_model(llama(), config)
    trained = losses(trainer(model))
    model.save_pretrained("adapter")
    assert {each.device for each in load_peft_weights("adapter").values()} == {model.device}
    again = PeftModel.from_pretrained(loaded(device_map="auto"), "adapter")
    return [trained, generated(again.merge_and_unload())]
