"""What is particular to S3."""

from harness import Reply
from harness.kb import write_files
from origins import PASSWORD, S3_KEY


def test_a_listing_of_several_pages_is_followed_to_its_end(docs, bucket):
    bucket.publish({"a.md": "A.", "z.md": "Z."} | {f"logs/{n}.bin": "" for n in range(1100)})
    assert docs.sync(bucket.address, "--exclude", "logs") == {"added": 2}
    assert sum("continuation-token" in it.path for it in bucket.requests) == 1


def test_a_whole_bucket_is_taken_without_its_folder_markers_and_hidden_files(docs, bucket):
    bucket.publish({"a.md": "A.", "empty/": "", ".trash/b.md": "B.", "movie.mp4": "\0"})
    assert docs.sync(f"s3://{bucket.name}", "--skip-unsupported") == {"added": 2, "skipped": 1}
    assert list(docs.texts()) == ["docs-old/outside.md", "docs/a.md"]


def test_credentials_come_from_the_environment_or_a_profile(docs, bucket, monkeypatch, home):
    bucket.publish({"a.md": "A."})
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    docs.sync(bucket.address, fails=True)
    assert "403 Forbidden (SignatureDoesNotMatch)" in docs.said
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    docs.sync(bucket.address, fails=True)
    assert "set both" in docs.said
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    docs.sync(bucket.address, fails=True)
    assert "no credentials were found" in docs.said

    keys = f"[docs]\naws_access_key_id = {S3_KEY}\naws_secret_access_key = {PASSWORD}\n"
    config = "[profile docs]\nregion = eu-west-1\n[profile sso]\nsso_session = a\n"
    write_files(home, {".aws/credentials": keys, ".aws/config": config})
    for profile, cause in {"typo": 'no profile "typo"', "sso": "export-credentials"}.items():
        monkeypatch.setenv("AWS_PROFILE", profile)
        docs.sync(bucket.address, fails=True)
        assert cause in docs.said
    monkeypatch.setenv("AWS_PROFILE", "docs")
    assert docs.sync(bucket.address) == {"added": 1}
    assert "eu-west-1" in bucket.requests[-1].path


def test_a_wrong_bucket_or_region_or_a_cut_listing_is_named(docs, bucket):
    bucket.publish({"a.md": "A."})
    docs.sync("s3://no-such-bucket", fails=True)
    assert "NoSuchBucket" in docs.said
    bucket.fault = lambda _: Reply(status=301, headers={"x-amz-bucket-region": "eu-north-1"})
    docs.sync(bucket.address, fails=True)
    assert "set AWS_REGION=eu-north-1" in docs.said
    bucket.fault = lambda request: Reply(bucket.serve(request).body.partition(b"<Contents>")[0])
    docs.sync(bucket.address, fails=True)
    assert "not a whole listing" in docs.said
