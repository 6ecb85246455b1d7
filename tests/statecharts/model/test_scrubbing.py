"""What looks like a secret is hidden, and what explains a problem is not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from statecharts.model.scrubbing import scrubbed

SECRET = "hunter2"
FORMS = [
    "proxy http://me:{}@proxy:3128 refused",
    "https://{}@git.example.com/a.git",
    "https://me:a/b@{}@host/path",
    '["https://a:1@one","https://b:{}@two"]',
    "cut short at https://me:{}",
    "HTTPS_PROXY=me:{}@proxy:3128",
    "dial me:{}@tcp(db:3306)/shop",
    'body {{"password": "two words {}"}}',
    'body "{{\\"auth\\":\\"{}\\"}}"',
    "{{User:me Password:{}}}",
    "password: {} was refused",
    "<SecretAccessKey>{}</SecretAccessKey>",
    "Authorization: Bearer {}",
    "authorization: Basic {}",
    "Cookie: a=b; session={}",
    "X-Api-Key: {}",
    "GET /?X-Amz-Signature={}&a=b",
    "GET /?sv=1&sig={}",
    "GET /?next=a%3Fpassword%3D{}",
    "aws_secret_access_key = {}",
    "client_secret={}",
    "clientSecret: {}",
    "api_key={}",
    "apikey='a {}'",
    "DB_PASS={}",
    "client-key-data: {}",
    "login --password {} --verbose",
    "login --password={}",
    "oc login --token {}",
    "tool --client-secret '{}'",
    "tool -api-key {}",
    "skopeo --src-creds me:{}",
    "curl -u me:{} host",
    "sha256~{}",
    "eyJhbGciOiJSUzI1NiJ9.{0}{0}{0}{0}{0}{0}.c2ln",
    "ghp_{0}{0} is revoked",
    "-----BEGIN RSA PRIVATE KEY-----\nAAAA\n{}\n-----END RSA PRIVATE KEY-----",
    "file contents data:text/plain;charset=utf-8;base64,{} differ",
    "Encoded authorization failure message: {}",
    "the key wJalrXUtnFEMI/K7MDENG/bPxRfiCY{}EXAMPLE is wrong",
]
HARMLESS = [
    "ci-ln-fyvthbt-f76d1-nl2fh-worker-us-east-1a-4g2rj: InsufficientInstanceCapacity: status code: 500",
    "pulling docker://quay.io/openshift/release@sha256:" + "0a1b" * 16 + " failed",
    'Get "https://api-int.demo.test:22623/config/worker": dial tcp [fd00::1]:22623: i/o timeout',
    'Get "https://10.0.0.1:6443": EOF, and https://[fd00::1]:6443/healthz',
    "User: arn:aws:sts::123456789012:assumed-role/ManagedOpenShift-Ec2-Worker-Role/i-0abc is not authorized",
    'error getting user data secret worker-user-data: Secret "worker-user-data" not found',
    "Secret openshift-config/pull-secret: it has no key",
    "failed to get token: context deadline exceeded",
    "invalid bearer token, or the token has expired",
    "Cannot reach NATS at nats://***@127.0.0.1:4222",
    "azure:///subscriptions/1/resourceGroups/RG-EAST1/providers/Microsoft.Compute/virtualMachines/VM-EAST1-A-"
    + "B1" * 9,
    "example.com/AKIAIOSFODNN7EXAMPLE",  # a label's key
    "system:serviceaccount:openshift-machine-config-operator:node-bootstrapper",
]


@pytest.mark.parametrize("form", FORMS)
def test_a_secret_is_hidden(form):
    assert SECRET not in scrubbed("failed: " + form.format(SECRET))


@pytest.mark.parametrize("text", HARMLESS)
def test_other_text_is_kept(text):
    assert scrubbed(text) == text


def test_the_words_around_a_secret_are_kept():
    text = "Get https://me:pw@proxy:3128/a with --password pw failed: 407"
    assert scrubbed(text) == "Get https://(hidden)@proxy:3128/a with --password (hidden) failed: 407"


@settings(derandomize=True, database=None, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from([form.format(SECRET) for form in FORMS] + HARMLESS), max_size=4))
def test_a_second_pass_changes_nothing(parts):
    once = scrubbed(" ".join(parts))
    assert SECRET not in once and scrubbed(once) == once
