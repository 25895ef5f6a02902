"""A private S3 server on a loopback port: moto's emulator."""

import os
import sys
from contextlib import closing

import boto3

from tests.support.services import Service

BUCKET, REGION, KEY = "chat", "us-east-1", "only-for-tests"


class ObjectStorage(Service):
    # With these, boto asks no metadata service for credentials and reads none of the user's own configuration.
    env = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": "127.0.0.1",
    }

    def __init__(self):
        super().__init__()
        self.url = f"http://127.0.0.1:{self.port}"
        self.command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(self.port)]
        self.options["env"] = {**os.environ, **self.env}

    def ready(self):
        return self.reservation.answers()

    def client(self):
        session = boto3.Session(aws_access_key_id=KEY, aws_secret_access_key=KEY, region_name=REGION)
        return closing(session.client("s3", endpoint_url=self.url))

    def new_bucket(self):
        """Make the bucket, and return its entry for `STORAGES`."""
        with self.client() as client:
            client.create_bucket(Bucket=BUCKET)
        options = {"bucket_name": BUCKET, "endpoint_url": self.url, "region_name": REGION}
        return {
            "BACKEND": "storages.backends.s3.S3Storage",
            "OPTIONS": options | {"access_key": KEY, "secret_key": KEY},
        }

    def names(self):
        with self.client() as client:
            return [each["Key"] for each in client.list_objects_v2(Bucket=BUCKET).get("Contents", [])]

    def contents(self):
        with self.client() as client:
            return [client.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in self.names()]
