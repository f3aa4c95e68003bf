# The terminology's aliases, in any form and order of their words. It needs no annotations and no pretrained model.
kind: matcher
language: auto        # a language with a Snowball stemmer, such as english or es; auto takes the terminology's
min_confidence: 0.4   # a match with a lower confidence is left out
stemming: true        # match inflected forms, such as "seizures"
word_families: true   # match derived forms, such as "hypotonic" for "hypotonia"
word_synonyms: true   # replace words as the terminology's own synonyms do, such as "renal" with "kidney"
omit_words: true      # match an alias without one of its inner words, if the others fit no other concept
any_order: true       # match an alias's words in another order, such as "hypoplasia of the cerebellum"
skip_modifiers: true  # match across a modifier, such as "left" in "agenesis of the left kidney"
coordination: true    # find both concepts in "breast and ovarian cancer"
definitions: true     # read a short form as the note defines it, or else as data.notes do
drop_everyday: true   # distrust aliases that are everyday words or very short forms
