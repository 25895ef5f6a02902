from io import BytesIO

from PIL import Image


def png(width=300, height=200):
    Image.new("RGB", (width, height), "teal").save(data := BytesIO(), "PNG")
    return data.getvalue()
