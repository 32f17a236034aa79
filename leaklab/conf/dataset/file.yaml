_target_: leaklab.data.user.dataset.UserFile
path: ??? # CSV, Parquet or npz
label: null # the class column; only text for a language model has none
member: null # a 1/0 column: was this row trained on?
id: null
text: null # a column of free text, in place of all other features
aux_path: null # more rows, known to be non-members; needs member
drop: [] # columns that are not features
categorical: [] # columns of numbers that are codes
decimal: null # point or comma; needed only if the file is ambiguous
dates: null # day_first or month_first; likewise
