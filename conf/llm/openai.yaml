# Any server that speaks OpenAI's chat protocol, such as OpenAI, vLLM, Ollama or llama.cpp. Set llm.model.
kind: openai
base_url: https://api.openai.com/v1  # the server's address, such as http://127.0.0.1:8000/v1
allow_remote: false  # text leaves this machine only if this is true
api_key_env: null  # the name of the environment variable that holds the API key; null is OPENAI_API_KEY
temperature: 0.0  # null sends none; a model that refuses 0 is asked without one
seed: 0  # for sampling, so it is not used at a temperature of 0
context_tokens: 8192  # the most tokens for a prompt, any thinking and the answer; longer notes are split
structured: schema  # hold an answer to its format by a JSON schema, by json mode, or by none but the prompt
options: {}  # more fields for each request, such as top_p or reasoning_effort
same_model_as: null  # the address of another server with exactly the same model, whose stored answers are shared
concurrency: 8  # how many requests may wait for an answer at once
requests_per_minute: null  # null sets no limit
tokens_per_minute: null  # null sets no limit
timeout: 300.0  # seconds to wait for one answer
retries: 4  # how many times a failed request is sent again
accept_empty: false  # count a reply without text as a malformed answer, and do not fail the run
