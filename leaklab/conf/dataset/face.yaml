_target_: leaklab.data.face.Face
path: null
