"""An admission webhook, run in a pod. It labels each object, and denies one whose color is black."""

import base64
import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PATCH = [{"op": "add", "path": "/metadata/labels/admitted", "value": "yes"}]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        if request["object"]["data"]["color"] == "black":
            verdict = {"allowed": False, "status": {"message": "black is not a color"}}
        else:
            patch = base64.b64encode(json.dumps(_PATCH).encode()).decode()
            verdict = {"allowed": True, "patchType": "JSONPatch", "patch": patch}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({**review, "response": {"uid": request["uid"], **verdict}}).encode())


if __name__ == "__main__":
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("/webhook/server.pem")
    server = ThreadingHTTPServer(("", 8080), Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    server.serve_forever()
