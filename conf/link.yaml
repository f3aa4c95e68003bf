# Entity linking: give each mention the code of a concept in a terminology.
#
# examples:
#   clinlab link -m candidates=tfidf,dense,ensemble
#   clinlab link data=ncbi_disease encoder=minilm reranker=shared

# Later entries win, and the command line wins over all.
defaults:
  - run
  - _self_
  - kb: file
  - candidates: ensemble
  - encoder: minilm
  - simplify: none
  - backbone: minilm
  - reranker: none
  - llm: none
  - logger: wandb
  - recipe: best
  - data: hpo_lay
  - experiment: null
  - ablation: none

# Below are the keys that all options of a group share. Each option's own keys are in its file.

# The corpus.
data:
  limit: null                # keep only the first documents of each split
  split_seed: 0              # decides which documents go to which split; a split never depends on the run's seed
  split_by: null             # a field whose documents stay in one split; by default a usual one, such as patient_id; none for no field
  validation_share: 0.1      # the share of the documents that is held out for validation, where the corpus has no such split
  test_share: 0.2            # the share of the documents that is held out for test, where the corpus has no such split
  labels: null               # the labels whose mentions are linked; by default, all of them are

# The terminology.
kb:
  path: null                 # the terminology's file, or the folder or archive of a release
  format: null               # such as table, obo or rf2; by default it is taken from the file's name or its headings
  columns:
    code: null               # the column of the concepts' codes; rows with the same code make one concept
    term: null               # the column of the concepts' names
    synonyms: null           # a column of further aliases, with kb.separator between them
    type: null               # a column of semantic types, which a reranker is shown
    preferred: null          # a column that says, with 1 or yes, which of a code's rows holds its name
    alternative_ids: null    # a column of other codes that a corpus may use for the concept
  separator: '|'             # what stands between the synonyms, types or alternative ids in one cell of a table; a bar also separates names
  umls:
    path: null               # MRCONSO.RRF, or the folder that holds it, to add its strings to each concept's aliases
    languages: [ENG]         # the languages whose strings are used, such as ENG or en
    sources: null            # the vocabularies (SAB) whose codes the terminology uses; with kb.format=umls, those whose concepts to keep
    types: null              # with kb.format=umls: the semantic types to keep, such as T047
    suppressed: true         # whether to keep the strings that UMLS marks as obsolete or suppressible, as the paper does

# How each mention's candidate concepts are found. A weight of 0 is off, and auto is fitted on validation.
candidates:
  options: {}                # further arguments for the retrievers' constructors; each retriever gets those that it accepts
  k: 64                      # how many candidates are kept for each mention
  respell: true              # retrievers see one spelling of hyphens, accents, Greek letters, Roman numerals and possessives
  exact_first: true          # an alias that equals the mention, apart from spelling, comes before every other candidate
  abbreviations: true        # search for the long form of an abbreviation that the document defines
  train_aliases: true        # training mentions become aliases of their concepts
  validation_aliases: false  # validation mentions become aliases too, after the validation split has been used for tuning and scored
  train_discount: auto       # the amount that is subtracted from the similarity to a training mention
  new_concepts: false        # training codes that the terminology lacks are added to it
  prior: auto                # the weight of log(1 + a concept's count in the training split)
  usage: auto                # the weight of how often training mentions with this wording have the concept
  document: auto             # the weight of agreeing with the document's other mentions
  composites: true           # split mentions such as "breast and ovarian cancer", and give a code for each part
  confidence: true           # give each link the probability that it is right, calibrated on validation

# The model of dense retrieval.
encoder:
  revision: null             # a commit, tag or branch on the hub; without one, the main branch is used, and the run records its commit
  pooling: auto              # auto uses the model's own pooling and dense layers; mean and first use only the transformer's token states
  prompt: null               # the name of one of the model's prompts, or a text to put before every string; null is the model's default
  max_tokens: 64             # longer strings are cut to this many tokens
  lowercase: true            # put mentions and aliases in lower case
  int8: true                 # on an x86 CPU, multiply in 8-bit integers
  skip_inverted: true        # encode only one of a concept's aliases that have the same words, such as "Cancer, Breast" and "Breast Cancer"
  adapt: false               # fine-tune the encoder on the terminology's synonyms and the training mentions first
  adaptation:
    epochs: 3                # the number of epochs; each also encodes the whole terminology once, to find hard negatives
    lr: 0.0001               # the learning rate
    batch_size: 64           # the number of anchors in a step, on each device; each comes with a synonym and its hard negatives
    synonyms: auto           # how many aliases are drawn as anchors in each epoch; auto tops the training mentions up to 4,000 anchors
    negatives: 2             # the number of hard negatives for each anchor; these are similar strings that name another concept
    temperature: 0.05        # the cosine similarities are divided by this in the loss

# The model that a reranker starts from, and its optimizer.
backbone:
  revision: null             # a commit, tag or branch on the hub; without one, the main branch is used, and the run records its commit
optimizer:
  lr: 5.0e-05                # the learning rate at the peak of its schedule
  weight_decay: 0.01         # the weight decay of matrices; biases and layer norms have none

# The LLM that rewrites mentions.
llm:
  model: null                # the server's name for the model; for azure it is the deployment, and for local a hub name or a folder
  accept_unusable: false     # score a run even if most of its answers are cut off, empty or filtered
