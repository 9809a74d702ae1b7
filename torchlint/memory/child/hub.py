"""The Hugging Face Hub without a network: small files come through the parent process, and nothing is uploaded."""

from __future__ import annotations

import base64
import contextlib
import glob
import os
from pathlib import Path
from typing import Any
from unittest import mock

from .outcome import ask
from .patching import Function, around, on_import, returning
from .writes import readable_path

UPLOADS = ("create_", "upload_", "delete_", "update_", "move_repo", "super_squash")


def install(allow_network: bool) -> None:
    if not allow_network:
        _go_offline()

    @on_import("huggingface_hub.hf_api")
    def disable_uploads(module: Any) -> None:
        for name in [name for name in vars(module.HfApi) if name.startswith(UPLOADS)]:
            setattr(module.HfApi, name, mock.MagicMock())
            setattr(module, name, mock.MagicMock())

    @on_import("huggingface_hub._login")
    def disable_login(module: Any) -> None:
        module.login = returning(None)

    @on_import("transformers.utils.hub")
    def disable_pushes(module: Any) -> None:
        module.PushToHubMixin.push_to_hub = returning(None)


def _go_offline() -> None:
    os.environ.update(HF_HUB_OFFLINE="1", HF_DATASETS_OFFLINE="1")

    @on_import("huggingface_hub.file_download")
    def adapt_download(module: Any) -> None:
        around(module, "hf_hub_download")(_download_file)
        for name in ("hf_hub_download", "try_to_load_from_cache"):
            around(module, name)(_for_native_readers)

    @on_import("huggingface_hub._snapshot_download")
    def adapt_snapshot(module: Any) -> None:
        around(module, "snapshot_download")(_download_snapshot)


def _for_native_readers(find: Function, *args: Any, **kwargs: Any) -> Any:
    """Tokenizers are read in Rust, which knows nothing of a shadow folder."""
    path = find(*args, **kwargs)
    return readable_path(path) if isinstance(path, str) else path


def _download_file(download: Function, repo_id: str, filename: str, **options: Any) -> Any:
    with contextlib.suppress(OSError):
        return download(repo_id, filename, **options)
    _fetch(repo_id, "/".join(filter(None, (options.get("subfolder"), filename))), options)
    return download(repo_id, filename, **options)


def _download_snapshot(download: Function, repo_id: str, **options: Any) -> Any:
    patterns = options.get("allow_patterns") or ["config.json", "tokenizer.json", "tokenizer_config.json"]
    for name in [patterns] if isinstance(patterns, str) else patterns:
        if not glob.has_magic(name):
            _fetch(repo_id, name, options)
    return download(repo_id, **options)


def _fetch(repository: str, name: str, options: dict[str, Any]) -> None:
    """Have the parent, which has the network, get a small file. It goes where the library's cache would keep it."""
    from huggingface_hub import constants, get_token

    if options.get("repo_type") not in (None, "model"):
        return
    revision = options.get("revision") or "main"
    token = options["token"] if isinstance(options.get("token"), str) else get_token()
    reply = ask({"fetch": {"repository": repository, "revision": revision, "name": name, "token": token}})
    if reply:
        folder = Path(options.get("cache_dir") or constants.HF_HUB_CACHE, f"models--{repository.replace('/', '--')}")
        reference = folder / "refs" / revision
        commit = reference.read_text() if reference.exists() else reply["commit"]
        files = {reference: commit.encode(), folder / "snapshots" / commit / name: base64.b64decode(reply["content"])}
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
