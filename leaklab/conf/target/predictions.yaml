_target_: leaklab.models.external.predictions.Predictions
path: ???
classes: null # the class of each output, if the model does not name them
output: auto # or logits, probabilities, percentages, labels
training_size: null # if it was trained on more rows than the table marks
stand_in: null # the shadows' recipe, such as forest, in place of its own
train_function: null # my_module.fit, which trains the shadows as the model was trained
