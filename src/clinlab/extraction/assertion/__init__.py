"""Whether a finding is negated, historical, hypothetical or about another person."""
