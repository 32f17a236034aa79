import pytest
import transformers

from tests.language import tiny


@pytest.fixture(scope="session")
def base_folder(tmp_path_factory):
    """A model that has learned the made-up language from other texts."""
    folder = tmp_path_factory.mktemp("base")
    tiny.save(tiny.tuned(tiny.gpt2(), tiny.sentences(3000, seed=99), 2, 0.01), folder)
    return folder


@pytest.fixture
def base(base_folder):
    return transformers.AutoModelForCausalLM.from_pretrained(base_folder)
