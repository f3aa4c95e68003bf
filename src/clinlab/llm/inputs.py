"""What an LLM needs before it can answer, and what identifies it."""

from clinlab.core.errors import ClinlabError
from clinlab.core.files import read_json
from clinlab.core.hashing import digest, digest_path
from clinlab.llm.settings import BACKENDS, OPENAI, LlmSettings, is_web_address, standard_spelling
from clinlab.modeling.hub import ModelFiles, locate
from clinlab.modeling.settings import ModelSettings, TrainerSettings


def locate_llm(settings: LlmSettings) -> ModelFiles:
    assert settings.model
    return locate(ModelSettings(name=settings.model, revision=settings.revision))


def hash_inputs(settings: LlmSettings) -> dict[str, str]:
    """Fetch and hash the files that the LLM is read from. A server is not contacted."""
    if settings.kind == "local":
        return {"llm": locate_llm(settings).key}
    if settings.kind == "recorded" and settings.path:
        return {"llm": digest_path(settings.path)}
    return {}


def missing(settings: LlmSettings) -> list[str]:
    """A sentence for each thing that the LLM needs and lacks. No text is sent, and no remote server is contacted."""
    if settings.is_server:
        from clinlab.llm.connection import check_server

        return check_server(settings)
    try:
        hash_inputs(settings)
    except ClinlabError as error:
        return [f"llm={settings.kind} cannot read llm.{'path' if settings.kind == 'recorded' else 'model'}. {error}"]
    return []


def usable_context(settings: LlmSettings) -> int:
    """llm.context_tokens, or less for a local model that takes less."""
    file = locate_llm(settings).folder / "config.json" if settings.kind == "local" else None
    config = read_json(file) if file and file.is_file() else {}
    return min(settings.context_tokens, int(config.get("max_position_embeddings") or settings.context_tokens))


def identify(settings: LlmSettings, trainer: TrainerSettings) -> str:
    """The hash of the model and its decoding settings. Stored answers are lost to use if this changes."""
    decoding = [settings.temperature, settings.seed if settings.temperature != 0 else None, settings.structured]
    if settings.kind != "local":
        return digest("openai" if settings.is_server else settings.kind, settings.model, decoding, settings.options)
    from clinlab.modeling.hardware import choose_hardware

    return digest(settings.kind, locate_llm(settings).key, decoding, choose_hardware(trainer).precision)


def answerer(settings: LlmSettings) -> str:
    """Who answers a request that is sent now: a server's address, `local`, or a plug-in with the hash of its source."""
    if settings.kind == "local":
        return settings.kind
    if settings.is_server:
        return standard_spelling(settings.address)
    # A plug-in's code may choose the model and change the prompt, and it may or may not read the address.
    source = BACKENDS.source(settings.kind)
    address = None if settings.base_url == OPENAI else standard_spelling(settings.base_url)
    return f"{settings.kind}-{digest(source, address)[:12]}"


def origin(settings: LlmSettings) -> str:
    """What answers are stored under beside `identify`, since one name may mean another model at each server."""
    if settings.kind == "local":
        return ""  # Its weights are in its identity.
    other = settings.same_model_as
    if other is None:
        return answerer(settings)
    return standard_spelling(settings.address_of(other)) if is_web_address(other) else other
