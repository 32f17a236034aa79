_target_: leaklab.models.external.model_file.ModelFile
path: ??? # .joblib, .skops, .onnx, .pt, .ckpt, .keras, .json, .txt, .cbm, runs:/…, models:/…
trusted: false # allow formats that run code
classes: null # the class of each output, if the model does not name them
output: auto # or logits, probabilities, percentages, labels
training_size: null # if it was trained on more rows than the table marks
stand_in: null # the shadows' recipe, such as forest, in place of its own
module: null # for torch weights: models.Net
arguments: null # {width: 64}
train_function: null # my_module.fit, which trains the shadows; for torch, or the settings below
training:
  epochs: null
  batch_size: null
  lr: null
  weight_decay: null
  optimizer: null # adam, adamw or sgd
  momentum: null
