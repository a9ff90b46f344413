"""ONNX Runtime behind FastAPI, answering kith's requests. Arguments: the model, and the port."""

import json
import sys

import numpy as np
import uvicorn
from fastapi import FastAPI, Request, Response

from bench.peers.onnx_model import session_of


def main(model: str, port: str) -> None:
    session = session_of(model)

    async def infer(request: Request) -> Response:
        tensor = json.loads(await request.body())["inputs"][0]
        rows = np.array(tensor["data"], np.float32).reshape(tensor["shape"])
        scores = session.run(None, {"h0": rows})[0]
        outputs = [
            {"name": "label", "data": scores.argmax(1).tolist()},
            {"name": "probabilities", "data": scores.ravel().tolist()},
        ]
        return Response(json.dumps({"outputs": outputs}), media_type="application/json")

    app = FastAPI()
    app.post("/v2/models/student/infer")(infer)
    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="error", access_log=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
