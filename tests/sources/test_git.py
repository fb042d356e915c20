"""What is particular to Git."""

import pytest

from harness.kb import write_files
from origins import LOGIN


def test_a_branch_a_tag_and_a_folder_are_chosen_after_the_hash(docs, repository):
    repository.publish({"a.md": "First."})
    repository.git("tag", "-m", "One", "v1")
    repository.publish({"a.md": "Second."})
    repository.git("switch", "main")
    for wanted, texts in {
        "": {"outside.md": "Outside the folder."},
        "#v1:docs": {"a.md": "First."},
        "#live": {"docs/a.md": "Second.", "outside.md": "Outside the folder."},
    }.items():
        docs.sync(f"git+file://{repository.folder}{wanted}", "--force")
        assert docs.texts() == texts
    for wanted, cause in {"#gone": "couldn't find remote ref gone", "#v1:gone": "v1 has no gone"}.items():
        assert docs.sync(f"git+file://{repository.folder}{wanted}", "--force", fails=True) == {}
        assert cause in docs.said


def test_a_files_date_is_that_of_its_own_last_change_also_after_a_forced_push(docs, repository):
    repository.publish({"a.md": "A.", "b.md": "B.", "own.md": "---\ndate: 2001-01-01\n---\nOwn."})
    repository.publish(repository.files | {"b.md": "Wrong."}, date="2025-01-01T12:00:00Z")
    docs.sync(repository.address)
    repository.git("reset", "--hard", "HEAD~")
    repository.publish(repository.files | {"b.md": "Right."}, date="2026-01-01T12:00:00Z")
    assert docs.sync(repository.address) == {"updated": 1, "unchanged": 2}
    dates = {name: passage["date"] for name, passage in docs.passages().items()}
    assert dates == {"a.md": "2024-03-01", "b.md": "2026-01-01", "own.md": "2001-01-01"}


def test_many_files_take_as_many_requests_as_one(docs, repository):
    def requests_for(count):
        repository.publish(repository.files | {f"{count}/{n}.md": f"Text {count} {n}." for n in range(count)})
        repository.requests.clear()
        repository.forget_downloads()
        assert docs.sync(repository.address)["added"] == count
        return len(repository.requests)

    assert requests_for(1) == requests_for(60)


def test_a_server_that_cannot_leave_files_out_sends_them_once(docs, repository):
    repository.git("config", "uploadpack.allowFilter", "false")
    repository.publish({"a.md": "A."})
    assert docs.sync(repository.address) == {"added": 1}
    repository.requests.clear()
    assert docs.sync(repository.address) == {"unchanged": 1}
    assert repository.requests and not any(b"want " in it.body for it in repository.requests)


def test_links_submodules_hidden_files_and_lfs_pointers_give_no_document(docs, repository):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    repository.publish({"a.md": "A.", ".github/b.md": "B.", "big.csv": pointer, "movie.mp4": "\0"})
    (repository.folder / "docs/link.md").symlink_to("../outside.md")
    repository.git("add", "-A")
    repository.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},docs/module")
    repository.git("commit", "-m", "More")
    counts = docs.sync(repository.address, "--skip-unsupported", fails=True)
    assert (counts, docs.texts()) == ({"added": 1, "skipped": 3, "failed": 1}, {"a.md": "A."})
    assert all(cause in docs.said for cause in ("symbolic link", "submodule", "Git LFS"))


def test_code_is_taken_and_secrets_locks_and_packages_are_not(docs, repository):
    by_name = {
        "id_rsa": "Key.",
        "Cargo.lock": "Lock.",
        "node_modules/a/a.md": "A.",
        "node_modules/b.js": "b()",
    }
    taken = {"main.py": "print(1)", "LICENSE": "Free."}
    repository.publish(by_name | taken | {"db.yaml": "kind: Secret\n"})
    assert (docs.sync(repository.address), docs.texts()) == ({"added": 2, "skipped": 4}, taken)
    assert repository.downloads() == ["LICENSE", "db.yaml", "main.py"]


def test_ssh_gets_the_user_and_port_and_links_lead_to_the_web(docs, repository, tmp_path, monkeypatch):
    """The program that stands in for ssh runs the server's command here."""
    script = f'#!/bin/sh\necho "$@" >>{tmp_path}/calls\nfor last; do :; done\nexec sh -c "$last"\n'
    (write_files(tmp_path, {"ssh": script}) / "ssh").chmod(0o755)
    monkeypatch.setenv("GIT_SSH_COMMAND", str(tmp_path / "ssh"))
    repository.publish({"a.md": "A."})
    assert docs.sync(f"git+ssh://git@git.invalid:2222{repository.folder}#live:docs") == {"added": 1}
    assert "-p 2222 git@git.invalid git-upload-pack" in (tmp_path / "calls").read_text()
    page = f"https://git.invalid{str(repository.folder).removesuffix('.git')}/blob/live/docs/a.md"
    assert docs.passages()["a.md"]["url"] == page


def test_the_users_own_credential_helper_is_asked_and_is_given_no_password(docs, repository, home):
    write_files(home, {".gitconfig": "[credential]\nhelper = store\n"})
    repository.publish({"a.md": "A."})
    docs.sync(repository.address)
    assert not (home / ".git-credentials").exists()
    docs.sync(repository.address.replace(LOGIN, ""), fails=True)
    write_files(home, {".git-credentials": repository.url.replace("//", f"//{LOGIN}") + "\n"})
    assert docs.sync(repository.address.replace(LOGIN, "")) == {"unchanged": 1}


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "GIT_DIR", "GIT_OBJECT_DIRECTORY"])
def test_it_runs_without_a_cache_and_from_another_repositorys_hook(docs, repository, monkeypatch, variable):
    repository.publish({"a.md": "A."})
    monkeypatch.setenv(variable, str(repository.folder / "outside.md"))
    assert docs.sync(f"git+file://{repository.folder}#live:docs") == {"added": 1}


def test_a_missing_git_is_named(docs, repository, monkeypatch, home):
    monkeypatch.setenv("PATH", str(home))
    docs.sync(repository.address, fails=True)
    assert "git, which must be installed" in docs.said
