"""Scan files, written by other code than reads them."""

import io
from fractions import Fraction

import av
import imagecodecs
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, encaps, uid

PATIENT = {"PatientName": "Secretname^Jane", "PatientID": "SECRET4471", "PatientBirthDate": "19900203"}
STUDY_UID = "1.2.826.0.1.3680043.9.777.1"
SECRETS = ("Secretname", "SECRET4471", "19900203", "3680043")


def dicom(pixels, colour="MONOCHROME2", frames=None, **attributes):
    """An uncompressed dataset. With `frames`, the first axis of `pixels` runs over frames."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID = uid.UltrasoundImageStorage
    dataset.SOPInstanceUID = STUDY_UID + ".2"
    dataset.StudyInstanceUID = STUDY_UID
    dataset.Modality = "US"
    shape = pixels.shape[1:] if frames else pixels.shape
    dataset.Rows, dataset.Columns = shape[:2]
    dataset.SamplesPerPixel = 3 if len(shape) == 3 else 1
    if len(shape) == 3:
        dataset.PlanarConfiguration = 0
    if frames:
        dataset.NumberOfFrames = frames
    dataset.PhotometricInterpretation = colour
    dataset.BitsAllocated = dataset.BitsStored = 8 * pixels.itemsize
    dataset.HighBit = dataset.BitsStored - 1
    dataset.PixelRepresentation = int(pixels.dtype.kind == "i")
    dataset.add_new("PixelData", "OB" if pixels.itemsize == 1 else "OW", pixels.tobytes())
    if pixels.dtype.kind == "f":
        del dataset.PixelData, dataset.BitsStored, dataset.HighBit, dataset.PixelRepresentation
        setattr(
            dataset, "FloatPixelData" if pixels.itemsize == 4 else "DoubleFloatPixelData", pixels.tobytes()
        )
    dataset.update({**PATIENT, **attributes})
    return dataset


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def pillow_bytes(pixels, image_format, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, image_format, **options)
    return stream.getvalue()


ENCODERS = {
    uid.JPEGBaseline8Bit: lambda pixels: pillow_bytes(pixels, "JPEG", quality=98, subsampling=1),
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(pixels, lossless=True),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: pillow_bytes(pixels, "JPEG2000", no_jp2=True),
}


def compress(dataset, frames, syntax, **options):
    if syntax == uid.RLELossless:
        dataset.compress(syntax, encoding_plugin="pydicom")
        return dataset
    return encapsulate(dataset, [bytes(ENCODERS[syntax](frame)) for frame in frames], syntax, **options)


def encapsulate(dataset, codestreams, syntax, **options):
    dataset.PixelData = encaps.encapsulate(codestreams, **options)
    dataset["PixelData"].VR, dataset["PixelData"].is_undefined_length = "OB", True
    dataset.file_meta.TransferSyntaxUID = syntax
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_clip(path, frames, codec="libx264", rate=25, pixel_aspect=1, **container_options):
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, rate=rate, options={"crf": "10", "preset": "veryfast"})
        stream.height, stream.width = frames[0].shape
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        stream.codec_context.sample_aspect_ratio = Fraction(pixel_aspect)
        stream.bit_rate = 20_000_000
        for pixels in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.dstack([pixels] * 3), "rgb24")))
        container.mux(stream.encode())
    return path


def save_image(path, pixels, image_format="PNG", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pillow_bytes(pixels, image_format, **options))
    return path
