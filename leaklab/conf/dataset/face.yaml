_target_: leaklab.data.named.face.Face
path: null
