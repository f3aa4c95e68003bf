"""llm=azure: a deployment of Azure OpenAI."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import field_validator, model_validator

from clinlab.core.effects import NO_EFFECT
from clinlab.core.errors import ClinlabError
from clinlab.llm.addresses import OPENAI
from clinlab.llm.api_keys import VariableName
from clinlab.llm.backends.openai import OpenAiBackend

if TYPE_CHECKING:
    import openai

_HOW_TO_SET = (
    "For llm=azure, set llm.base_url to the resource's endpoint alone, such as https://NAME.openai.azure.com, "
    "llm.model to the deployment's name, and llm.api_version if you need a dated version of the API."
)


class AzureBackend(OpenAiBackend):
    """Asks a deployment of Azure OpenAI, through its v1 API or a dated one."""

    kind = "azure"

    class Settings(OpenAiBackend.Settings):
        # Azure lists the models that could be deployed, and not the deployments.
        lists_its_models = False

        api_key_env: Annotated[VariableName, NO_EFFECT] = "AZURE_OPENAI_API_KEY"
        """The name of the environment variable that holds the API key."""
        api_version: Annotated[str | None, NO_EFFECT] = None
        """A dated version of Azure's API, such as 2024-10-21, in place of the v1 API."""

        @model_validator(mode="before")
        @classmethod
        def _suits_the_service(cls, given: Any) -> Any:
            """Answer the words of Azure's portal, and the long address that it shows, with the keys to set."""
            if isinstance(given, dict):
                is_target_uri = re.search(r"/deployments/|\?", str(given.get("base_url")))
                if is_target_uri or {"endpoint", "deployment"} & set(given):
                    raise ValueError(_HOW_TO_SET)
            return given

        @field_validator("api_version")
        @classmethod
        def _is_a_date(cls, version: str | None) -> str | None:
            if version in (None, "v1"):
                return None
            if not re.fullmatch(r"\d{4}-\d\d-\d\d(-preview)?", version):
                raise ValueError("llm.api_version is a date, such as 2024-10-21. Leave it out for Azure's v1 API.")
            return version

        @property
        def is_hosted_service(self) -> bool:
            return True

        @property
        def address(self) -> str:
            # Text that is meant for a hospital's own resource must never go to OpenAI, the default address.
            if self.base_url == OPENAI:
                raise ClinlabError(_HOW_TO_SET)
            return super().address

        def address_of(self, url: str) -> str:
            # Azure's portal shows an endpoint both with and without its path.
            return re.sub(r"(/openai)?(/v1)?$", "/openai/v1", super().address_of(url), count=1)

        def why_not_sent(self) -> str:
            if self.base_url == OPENAI:
                return f"{_HOW_TO_SET} Text goes there only with llm.allow_remote=true."
            return super().why_not_sent()

        def new_client(self, **arguments: Any) -> "openai.OpenAI":
            if not self.api_version:
                return super().new_client(**arguments)
            import openai

            address = self.address.removesuffix("/v1")
            return openai.AzureOpenAI(base_url=address, api_version=self.api_version, **arguments)

        def advice_on_missing_model(self) -> str:
            return (
                "Set llm.model to the name of the deployment, which may differ from its model's, and check "
                "llm.base_url and llm.api_version."
            )

        def advice_on_refused_format(self) -> str:
            advice = super().advice_on_refused_format()
            return f"{advice.removesuffix('.')}, or a newer llm.api_version." if self.api_version else advice
