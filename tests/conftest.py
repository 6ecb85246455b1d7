import os

# No test may reach a real cloud, whatever its caller's environment says.
for name in [name for name in os.environ if name.startswith(("AWS_", "MACHINELOG_", "KUBERNETES_"))]:
    del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:9",
    "AWS_EC2_METADATA_DISABLED": "true",
    "KUBECONFIG": "/nonexistent/kubeconfig",
    "XDG_STATE_HOME": "/nonexistent/state",
}
