_target_: leaklab.data.user.dataset.UserFile
path: ??? # CSV, Excel, Parquet, Feather, JSONL or npz, or a folder of Parquet files or of images
test_path: null # the rows that were held out; those in path are then the members
label: null # the column to predict; images, and text for a language model, have none
task: null # classification or regression; by default the model says, or else the labels do
member: null # a 1/0 column: was this row trained on?
id: null
person: null # the column that says whose row it is, if a person can have several
weight: null # the column of sample weights that your model was trained with
text: null # a column of free text, or of chat messages, in place of all other features
prompt: null # with completion, in place of text, if a language model learned only the latter
completion: null
aux_path: null # more rows, known to be non-members; needs member or test_path
drop: [] # columns that are not features
categorical: [] # columns of numbers that are codes
decimal: null # point or comma; needed only if the file is ambiguous
dates: null # day_first or month_first; likewise
sheet: null # of a workbook; likewise
test_sheet: null
transform: null # for images: my_module.prepare, from a PIL image to the model's input
