from clinlab.runs.request import RunRequest as RunRequest
