# Rules for English and Spanish, which need no labels.
kind: rules
language: auto             # en, es or a language of your own rules; auto decides for each note
rules: null                # a YAML file that adds rules, or removes built-in ones
other_languages: warn      # for a note in a language without rules: warn and give no assertion, or stop
sections: true             # a heading such as "Family history" applies to its section
lists: true                # a line such as "Denies:" applies to the items below it
