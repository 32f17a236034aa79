_target_: leaklab.models.external.hugging_face.HuggingFace
name: ??? # on the hub, or a folder
revision: main
base: null # the model that it was fine-tuned from; an adapter names its own
trusted: false # allow pickled weights
max_length: 128 # as in training
batch_size: 16
classes: null # the class of each output, if the model does not name them
output: auto # or logits, probabilities, percentages, labels
training_size: null # if it was trained on more rows than the table marks
stand_in: null # the shadows' recipe, such as forest, in place of its own
train_function: null # my_module.fit, which fine-tunes the shadows; or the settings below
training:
  epochs: null
  batch_size: null # of one step, with any accumulation
  lr: null # of AdamW
  weight_decay: null
  schedule: null # constant, linear or cosine; transformers' Trainer has linear
  warmup_steps: null
  max_grad_norm: null # transformers' Trainer has 1
  lora_rank: null # these four are for LoRA that was merged into the weights
  lora_alpha: null
  lora_dropout: null
  lora_modules: null
