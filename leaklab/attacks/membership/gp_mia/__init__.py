"""GP-MIA: a Gaussian process on a model's answers, gradients and tangent kernel."""
