import io

import av
import numpy as np
import pytest
import soxr


class Pipe(io.BytesIO):
    """A target that a muxer cannot go back in, as when a browser records."""

    seek = None

    def seekable(self):
        return False


@pytest.fixture(scope="session")
def encode():
    """16 kHz mono -> the bytes of a file. `picture` names the codec of a video track or a cover image.

    The seconds of `skip` are left out, and `jump` is a time and the seconds that are put in there.
    """

    def encode(
        samples, format, codec, rate=16000, layout="mono", picture=None, live=False, options=None, skip=(), jump=()
    ):
        file = Pipe() if live else io.BytesIO()
        with av.open(file, "w", format=format, container_options=options) as container:
            if picture:
                video = container.add_stream(picture, rate=1, width=16, height=16)
                video.cctx.pix_fmt = "rgb24" if picture == "png" else "yuv420p"
            track = container.add_stream(codec, rate=rate, layout=layout)
            if codec == "libmp3lame":
                track.cctx.options = {"reservoir": "0"}  # with one, the encoder sometimes fails to flush
            if codec == "wmav2":
                track.cctx.bit_rate = 128000
            if picture:
                image = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), format="rgb24")
                for _ in range(1 if picture == "png" else 5):
                    container.mux(video.encode(image.reformat(format=video.cctx.pix_fmt)))
                    image = av.VideoFrame.from_ndarray(image.to_ndarray(), format="rgb24")
                container.mux(video.encode())
            interleaved = np.repeat(soxr.resample(samples, 16000, rate), av.AudioLayout(layout).nb_channels)
            frame = av.AudioFrame.from_ndarray(interleaved[None], format="flt", layout=layout)
            frame.sample_rate, frame.pts = rate, 0
            step = av.AudioResampler("flt", layout, rate, frame_size=1024)
            for piece in [*step.resample(frame), *step.resample(None), None]:
                for packet in track.encode(piece):
                    time = float(packet.pts * packet.time_base)
                    if jump and time >= jump[0]:
                        packet.pts = packet.dts = packet.pts + round(jump[1] / packet.time_base)
                    if not (skip and (not skip[0] or skip[0] <= time) and time < skip[1]):
                        container.mux(packet)
        return file.getvalue()

    return encode
