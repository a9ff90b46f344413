"""ONNX Runtime behind FastAPI, answering kith's requests. Arguments: the model, and the port."""

import json
import sys

import numpy as np
import uvicorn
from fastapi import FastAPI, Request, Response

from bench.peers.onnx_model import session_of

JSON_LENGTH = "Inference-Header-Content-Length"


def main(model: str, port: str) -> None:
    session = session_of(model)

    async def infer(request: Request) -> Response:
        body, length = await request.body(), int(request.headers.get(JSON_LENGTH, 0))
        tensor = json.loads(body[: length or None])["inputs"][0]
        rows = (
            np.frombuffer(body[length:], np.float32)
            if length
            else np.array(tensor["data"], np.float32)
        )
        scores = session.run(None, {"h0": rows.reshape(tensor["shape"])})[0]
        data = (
            {"parameters": {"binary_data_size": scores.nbytes}}
            if length
            else {"data": scores.ravel().tolist()}
        )
        outputs = [
            {"name": "label", "data": scores.argmax(1).tolist()},
            {"name": "probabilities", **data},
        ]
        text = json.dumps({"outputs": outputs}).encode()
        if length:
            return Response(text + scores.tobytes(), headers={JSON_LENGTH: str(len(text))})
        return Response(text, media_type="application/json")

    app = FastAPI()
    app.post("/v2/models/student/infer")(infer)
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error", access_log=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
