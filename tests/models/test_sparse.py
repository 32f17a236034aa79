from dataclasses import replace

import numpy as np
from scipy import sparse

from leaklab.models.architectures.networks import Mlp
from leaklab.models.plan import Plan
from tests.helpers import noise


def test_sparse_inputs_train_like_centred_dense_ones():
    records, plan = noise(120), Plan(np.arange(80), 3)
    inputs = np.maximum(records.inputs - 0.5, 0)
    centred = inputs - inputs[plan.rows].mean(axis=0)
    recipe = Mlp(epochs=5, batch_size=16)
    (dense,) = recipe.train(replace(records, inputs=centred), [plan])
    thin = replace(records, inputs=sparse.csr_array(inputs))
    (model,) = recipe.train(thin, [plan])
    np.testing.assert_allclose(model.outputs(thin.inputs), dense.outputs(centred), atol=1e-4)
    again = recipe.load(model.to_bytes(), thin)
    np.testing.assert_array_equal(again.outputs(thin.inputs), model.outputs(thin.inputs))
