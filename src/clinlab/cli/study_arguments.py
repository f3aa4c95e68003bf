from clinlab.cli.study import make_parser as make_parser
from clinlab.cli.study import to_request as to_request
