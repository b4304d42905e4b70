"""The Space's entry point. `paratok publish-space` puts the package's source beside it."""

import os

from paratok.demo.server import serving

model, baseline = os.environ.get("PARATOK_MODEL"), os.environ.get("PARATOK_BASELINE", "kmeans")
# The Hub gives the address to listen on. Anywhere else, the app stays on this machine.
with serving(model, baseline, host=os.environ.get("GRADIO_SERVER_NAME", "127.0.0.1")) as demo:
    print(f"Serving at {demo.local_url}", flush=True)
    demo.block_thread()
