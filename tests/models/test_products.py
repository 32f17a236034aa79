"""The hand-written product of a dense stack, and training in bfloat16."""

import numpy as np
import pytest
import torch
from torch import nn

from leaklab.models import Cnn, Mlp, Plan
from leaklab.models.training import products
from leaklab.models.training.stacks import DenseStack
from tests.helpers import noise


def values_and_gradients(product, with_inputs):
    generator = torch.Generator().manual_seed(0)
    shapes = (3, 20, 12), (3, 20), (3, 12, 7), (3, 20, 7)
    weight, bias, inputs, pull = (torch.randn(shape, generator=generator) for shape in shapes)
    wanted = [part.requires_grad_() for part in (weight, bias, inputs)[: 3 if with_inputs else 2]]
    outputs = product(weight, bias, inputs)
    return outputs, torch.autograd.grad(outputs, wanted, pull)


@pytest.mark.parametrize("with_inputs", [True, False])
@pytest.mark.parametrize("has_kernels", [True, False])
def test_both_ways_to_multiply_match_autograd(monkeypatch, has_kernels, with_inputs):
    if has_kernels and not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        pytest.skip("this build of torch has no oneDNN")
    monkeypatch.setattr(products, "_WORTH_A_CALL", 0)
    monkeypatch.setattr(products, "_has_wide_kernels", lambda: has_kernels)
    found = values_and_gradients(products.affine, with_inputs)
    expected = values_and_gradients(lambda w, b, x: w @ x + b[..., None], with_inputs)
    torch.testing.assert_close(found, expected)
    assert ("Baddbmm" in found[0].grad_fn.name()) != has_kernels


def test_without_the_private_operator_the_usual_product_is_taken(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    assert not products._has_wide_kernels.__wrapped__()


def test_a_module_that_has_or_may_have_hooks_is_not_taken_apart():
    hooked, unknown = (nn.Sequential(nn.Flatten(), nn.Linear(2, 2)) for _ in range(2))
    assert DenseStack.accepts(hooked)
    hooked[1].register_forward_hook(lambda _, inputs, output: 2 * output)
    del unknown[1]._forward_hooks
    assert (DenseStack.accepts(hooked), DenseStack.accepts(unknown)) == (False, False)


@pytest.mark.parametrize("kind", [Mlp, Cnn])
def test_bfloat16_rounds_the_products_and_keeps_float32_weights(kind):
    records, plans = noise(shape=(1, 6, 6)), [Plan(np.arange(200), seed) for seed in range(2)]
    recipe = kind(epochs=5, filters=4, device="cpu")
    exact = recipe.train(records, plans)
    rounded = recipe.model_copy(update={"precision": "bfloat16"}).train(records, plans)
    for plan, one, other in zip(plans, exact, rounded, strict=True):
        outputs = one.outputs(records.inputs)
        learned = np.abs(outputs - recipe.untrained(records, plan).outputs(records.inputs)).mean()
        assert 1e-6 < np.abs(other.outputs(records.inputs) - outputs).mean() < learned / 10
        assert {parameter.dtype for parameter in other.module.parameters()} == {torch.float32}
