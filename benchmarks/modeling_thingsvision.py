"""thingsvision's CPU seconds for a timm ViT's last layer on whole images; see modeling_speed.py.

    PYTHON benchmarks/modeling_thingsvision.py TIMM_NAME IMAGE...

It pins older numpy and torch than twodot needs, so it runs in an environment of its own.
"""

import sys
import time

import timm
import torch
from PIL import Image
from thingsvision import get_extractor_from_model
from torchvision import transforms


def main() -> None:
    name, *files = sys.argv[1:]
    torch.set_num_threads(1)
    module = timm.create_model(name, pretrained=True, dynamic_img_size=True, dynamic_img_pad=True)
    normalize = transforms.Normalize(module.pretrained_cfg["mean"], module.pretrained_cfg["std"])
    extractor = get_extractor_from_model(model=module.eval(), device="cpu", backend="pt")
    extractor.extract_features([torch.zeros(1, 3, 56, 56)], module_name="norm")  # warm up
    started = time.process_time()
    for file in files:  # one call each, since it can't join tokens of different shapes
        pixels = normalize(transforms.ToTensor()(Image.open(file).convert("RGB")))
        extractor.extract_features([pixels[None]], module_name="norm")
    print(time.process_time() - started)


if __name__ == "__main__":
    main()
