"""Makes small JPEG copies of images."""

from io import BytesIO

from PIL import Image, ImageOps

from aces_ci.documents.extract import Damaged, Extract

LONGEST_SIDE = 1024
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
"""Those that are decoded. Some of Pillow's others start a program."""


def read(content: bytes) -> Extract:
    try:
        image = Image.open(BytesIO(content), formats=FORMATS)
        image.load()
    except OSError:
        raise Damaged from None
    layout = [f"A {image.format} image of {image.width} by {image.height} pixels."]
    if (frames := getattr(image, "n_frames", 1)) > 1:
        layout.append(f"It has {frames} frames, and only the first is shown.")
    if image.has_transparency_data:
        layout.append("It may have transparent parts, which are shown white.")
    return Extract(None, layout, [as_jpeg(image)])


def as_jpeg(image: Image.Image) -> bytes:
    small = ImageOps.exif_transpose(image).convert("RGBA")
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    on_white = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small)
    saved = BytesIO()
    on_white.convert("RGB").save(saved, "JPEG", quality=85)
    return saved.getvalue()
