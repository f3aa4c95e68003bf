# A logistic regression on the rules' verdicts and the words around a span. It needs assertions in data.train.
kind: model
language: auto             # en, es or a language of your own rules; auto decides for each note
rules: null                # a YAML file that adds rules, or removes built-in ones
other_languages: warn      # for a note in a language without rules: warn and give no assertion, or stop
sections: true             # a heading such as "Family history" applies to its section
lists: true                # a line such as "Denies:" applies to the items below it
window: 10                 # how many words are read on each side of a span, within its sentence
min_examples: 10           # a flag is left to the rules unless this many spans have it, and as many lack it
regularization: 1.0        # the strength of the L2 penalty
