"""Face: the people with over 40 images in Labeled Faces in the Wild (Huang et al., 2007)."""

import tarfile
from collections import defaultdict
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from leaklab.data.images import image_records
from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records

_MORE_THAN = 40
_FACE_BOX = (78, 70, 172, 195)
_SIZE = (47, 62)


class Face(DownloadableDataset):
    """LFW's faces: grey, cropped and halved to 62×47, as scikit-learn's reader gives them."""

    folder = "lfw"
    sources = (
        Source(
            "https://ndownloader.figshare.com/files/5976015",
            "sha256:b47c8422c8cded889dc5a13418c4bc2abbda121092b3533a83306f90d900100a",
            "lfw-funneled.tgz",
        ),
    )

    @property
    def title(self) -> str:
        return "face"

    def read(self, files: list[Path]) -> Records:
        people: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
        with tarfile.open(files[0]) as tar:
            for member in tar:
                path = PurePosixPath(member.name)
                if (
                    member.isfile()
                    and path.match("[!.]*.jpg")
                    and (file := tar.extractfile(member))
                ):
                    face = Image.open(file).convert("L").crop(_FACE_BOX).resize(_SIZE)
                    people[path.parent.name][path.stem] = np.asarray(face)
        classes = tuple(sorted(name for name, faces in people.items() if len(faces) > _MORE_THAN))
        if len(classes) < 2:
            raise ValueError(f"fewer than two people have over {_MORE_THAN} images")
        images = np.stack([people[name][key] for name in classes for key in sorted(people[name])])
        labels = np.repeat(np.arange(len(classes)), [len(people[name]) for name in classes])
        return image_records(np.arange(len(labels)), images, labels, classes)
