defaults:
  - _self_
  - dataset: digits
  - target: mlp
  - adversary: default
  - defense: none
  - policy: default
  - property: null
  - experiment: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: brief

seed: 0
device: auto
precision: float32 # or bfloat16
split:
  members: null # a quarter of the rows
  non_members: null # as many as members
  max_members: null
shift: # alters the non-members, to show what is not leakage
  kind: none # or noise, far, near, augmented, interpolated, foreign
  strength: 1.0
  dataset: {name: null, path: null}
shadows:
  count: null # 16, or more at a very uneven split; 8 over both worlds
  defended: true
property:
  where: null # 'sex=Female & age=30..40 & race=White|Black'
  t0: null # its share in World 0
  t1: null
  sub: null # a narrower condition, for attacks on a sub-property
  rate: null # its usual share of poison
  count: null
  source: null
poison:
  rate: null # a share of all rows, or auto; by default the property's, else auto
  count: null
game:
  targets: 10 # per world and trial
  trials: 1
  rows: null # as many as the pools hold
  share: null # what snap_size is to find; by default property.t1
  control: false # draw both worlds at t0
report:
  by: [] # columns whose groups are judged, as each class is
  records: 20 # how many of the most exposed ids records.html lists
gate: false # exit with 3 on fail, and 4 on inconclusive
keep_features: false # write features.csv, for the t-SNE view
published: [] # set by experiments
output_dir: null # outputs/DATE/TIME, or multirun/DATE/TIME for a sweep
data_dir: null # $LEAKLAB_DATA, else the user's cache folder
cache_dir: null # the user's cache folder
tracking:
  enabled: true # false writes the files only
  uri: null # $MLFLOW_TRACKING_URI, else sqlite:///mlflow.db
  experiment: leaklab
  records: false # also log scores.csv and records.html, which name people
  timeout: 60 # seconds that one step of an upload may take

hydra:
  output_subdir: null # result.json holds the config, without its passwords
  callbacks:
    sweep:
      _target_: leaklab.pipeline.cli.sweep.StartSweep
  job:
    name: leaklab
    chdir: false
  run:
    dir: ${leaklab.either:${output_dir},outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}}
  sweep:
    dir: ${leaklab.either:${output_dir},multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}}
  help:
    app_name: leaklab
    template: |
      leaklab measures what a trained model gives away about its training data.

        leaklab                                 audit an MLP on the bundled digits
        leaklab dataset=location adversary=lira seed=1
        leaklab dataset=file dataset.path=people.csv dataset.label=income target=forest
        leaklab property=adult/female_sales     infer a property by poisoning
        leaklab dataset=file dataset.path=people.csv dataset.label=income \
                dataset.member=in_train target=file target.path=model.skops gate=true
        leaklab -m target=mlp,forest seed=0,1,2 a sweep
        leaklab experiment=ml_leaks/dropout     a ready sweep
        leaklab-summary multirun/DATE/TIME      its tables and figures
        leaklab-ui                              browse the results in MLflow

      == Groups: choose with group=option ==

      $APP_CONFIG_GROUPS
      == Settings: change with key.subkey=value ==

      $CONFIG
      For Hydra's own flags, see leaklab --hydra-help.
