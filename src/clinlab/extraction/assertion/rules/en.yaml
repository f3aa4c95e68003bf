# The English assertion rules. docs/reference/assertion.md explains each list.
en:
  words:
    and: [and, '&']
    or: [or, nor, /]
    not: [not, never, "(isn|wasn|aren|weren|don|doesn|didn|hasn|haven|hadn)'t", doesnt, didnt]
    cannot: [cannot, can not, "(can|couldn)'t", could not, unable to]
    be: [is, are, was, were, been, being]
    their: [his, her, their, my, your, "(the|) (patient|pt|proband)'s"]
    patient: [patient, pt, proband, propositus, proposita, index case]
    count: [<number>, one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, several, few, many]
    unit: [hour, hours, hr, h, day, days, d, week, weeks, wk, month, months, mo, year, years, yr, yrs]
    short_unit: [hour, hours, hr, h, day, days, d, week, weeks, wk, month, months, mo]
    month: [january, february, march, april, may, june, july, august, september, october, november, december, jan, feb,
      mar, apr, jun, jul, aug, sep, sept, oct, nov, dec]
    date: ['(<month>|early|late|) <year>', <month> of <year>, <number> / <year>, the <year> s]
    person: [man, woman, male, female, gentleman, lady, patient, pt, boy, girl, child, smoker, old, yo, y/o, yom, yof, m, f]
    clearly: [definitely, definitively, clearly, convincingly, significantly, currently, presently, grossly, otherwise]
    which: [maternal, paternal, older, younger, elder, twin, half]
    history: [history, hx, h/x, pmh, pmhx, psh]
    sign: [evidence, sign, signs, symptoms, features, findings, finding, indication, suggestion]
    separator: [':', '-', '=', '?', '\|']
    stop: [<end>, ',', ., ;, '\|', '\)', '<finding> <separator>']
    seen: [seen, present, found, noted, observed, identified, detected, demonstrated, evident, apparent, appreciated,
      visualized, visualised, visible, elicited, reported, documented, palpable, heard, felt, confirmed, shown, recorded]
    says: [reports, reported, reporting, states, stated, says, said, notes, describes, described, endorses, endorsed,
      admits, complains, complained, complaining, c/o, mentions, mentioned, noticed, notices, recalls, recalled,
      tells]
    presents: [presents, presented, presenting, p/w, admitted, readmitted, referred, brought, transferred, comes, came,
      attends, attended, arrives, arrived, hospitalized, hospitalised, (is|was) (seen|evaluated|here), returns]
    # The answers of a form, and the labels of a line in which a dash is a minus.
    answer_yes: [yes, y]
    answer_no: [no, n, none, nil, never, denies, denied, absent, negative, neg, false, n/a, not applicable]
    answer_unknown: [unknown, unk, unsure, not sure, not known, "don't know", not assessed, not asked, y/n, yes/no]
    review: [ros, review of systems, systems review, symptoms, sx, exam, o/e]
    # After one of these, a family history on the line of its heading is complete.
    nothing_to_report: [none, nil, no, negative, neg, unknown, n/a, nc, n/c, noncontributory, non contributory,
      unremarkable, not (significant|relevant|known|contributory), (nil|none|nothing) (of note|significant|relevant|known),
      adopted, reviewed, (reviewed|) (and|) noncontributory]
    # These may come before the trigger of a given span.
    opener: [patient, pt, he, she, the, a, an, has, had, have, is, was, with, there, his, her, known, any, and, ':']
    risks: [risks, risks (and|&|/) (benefits|complications), 'risks , benefits (,|) (and|) alternatives',
      (possible|potential) complications, (possible|potential) side effects]
    discussed: [discussed, explained, reviewed, outlined]
    help: [<number>, an ambulance, ems, emergency services, (your|the|) (doctor|physician|provider|surgeon|gp|pcp|md|nurse),
      (the|our|) (office|clinic), us]
    # Parents are mostly named as informants, so that word is a trigger only in phrases such as "her parents have".
    kin: [<relative>, parents]
    relative: [mother, father, mom, mum, dad, parent, brother, brothers, sister, sisters, sibling, siblings, sib,
      sibs, son, sons, daughter, daughters, aunt, aunts, uncle, uncles, cousin, cousins, niece, nephew, grandmother,
      grandfather, grandma, grandpa, grandparent, grandparents, grandson, granddaughter, mgm, mgf, pgm, pgf,
      relatives, family member, family members, wife, husband, spouse, partner, boyfriend, girlfriend, friend, roommate,
      coworker, coworkers, classmate, classmates, neighbor, neighbour, donor]

  # These end the scope of every trigger. A semicolon is not among them, since it may separate the items of a history.
  until: [but, however, although, though, whereas, nevertheless, nonetheless, '(and|,) yet',
    '(,|) who (now|) (presents|presented) with']

  # These hold a trigger or the end of a scope, and are neither.
  ignore:
    - (no|without) (significant|further|interval|appreciable|real|much|any|) (change|changes|increase|decrease|improvement|relief|response|reduction|worsening|progression|resolution|benefit|effect|difference)
    - (no|without) (clear|obvious|known|identifiable|apparent|other|) (cause|reason|explanation|etiology|aetiology|source)
    - (no|without) (doubt|question|delay|success|contrast|iv contrast|treatment|therapy|medication|medications|one|matter)
    - <not> (only|just|necessarily)
    - (with|and) (or|and|/) without
    - whether or not
    - (gram|triple|false|coagulase|culture|rh|receptor|er|pr|her <number>|ana|anca) negative
    - (consistent|compatible|associated|diagnosed|along|keeping|problems|trouble|issues|difficulty) with
    - (evidence|significant|notable|remarkable|criteria) for
    - '(following|symptoms|including|include|includes|of|as|any) :'
    - (<count>|a) <unit> <history>
    - (short|brief|recent) <history>
    - \(+\)
    - <count> (<unit> '|<unit> 's|<unit> long) <history>
    - <history> (is|was|) (limited|unobtainable|from|per|provided|given by|taken|as above)
    - (compared (with|to)|since|than|from|on|to) (the|<their>) (previous|prior)
    - if (clinically|) (indicated|needed|necessary|required|desired|tolerated)
    - <kin> 's (house|home|apartment|car|care|wishes|request)
    - (for|visiting) (his|her) <kin> (and|,|when)
    - of <count> (siblings|sibs|brothers|sisters) (and|,)
    - family history of note
    - <not> (yet|fully|completely|) (resolved|settled|healed)
    - without (incident|event|difficulty|complication) and
    - (natural|clinical|birth|perinatal|developmental|pregnancy|travel|interval|patient) history
    - history (of present illness|of presenting complaint|and physical|and examination|taking|was obtained|obtained)
    - (presents|presented|presenting) with (a|) history of
    - <history> of <finding> (for|x|over) (the (last|past)|) <count> (hours|days|weeks)
    - (no|without) (significant|relevant|notable|known|other|) (past|prior|previous|) (medical|) <history> (,|with|developed|sustained)
    - <history> of <finding> (since|from) (yesterday|this morning|last night)
    - (now|currently|presently) (on|off|taking|treated|controlled|well controlled|stable|managed|maintained|receiving|undergoing)
    - (prior|previous|relative) to
    - ', with (a|an|the|last)'
    - (donor (site|sites|area|kidney|graft|cornea|lymphocyte)|(in|into) (close|direct|) contact with the|daughter (cyst|cysts|cells))
    - (no|absence of|lack of|without) (speech|words|language|head control|eye contact|visual contact|social smile|sweating) (,|and)
    - <cannot> (walk|stand|sit|eat|swallow|speak|sleep|move) without
    - (report|describe|present) (on|) a (mother|father|brother|sister) and (her|his|) (son|daughter|brother|sister)
    - (<patient>|he|she) and (his|her) (<which>|) <kin>
    - <kin> of (the|) patients
    - (old|healthy|primigravid|primiparous|multiparous) mother ,
    - in childhood (may|can|is|are)
    - (disorders|diseases|rare|common|onset) in childhood
    - (known (as|about)|(is|well) known)
    - (report|describe|present) (on|) (two|three|four|<number>) (brothers|sisters|siblings|sibs|cousins)
    - (<unit>) old
    - (over|for|during|within|in) the past (<count>|) (<unit>)
    - (prior|previous) (study|exam|examination|film|scan|day|night|week|evening)
    - (as|if) (soon as|) possible
    - if (any|not) ,
    - (by|to|per|from|with|told|called|asked) (<their>|the|) <kin>
    - (healthy|unaffected|consanguineous|nonconsanguineous|unrelated|related|asymptomatic|cousin|normal) <kin>
    - (first|second|third|are|were) (degree|) cousins
    - (mother|father|son|daughter) of
    - <kin> (at|at the) bedside
    - (sister|mother) (chromatid|joseph|mary|tongue)
    - <separator> (yes|y|present|positive)
    - (may|march) (<number>|<year>)
    - (in|of|since|<number>) may
    - risk factors
    - but (are|is|) not limited to
    - <discussed> (in detail|at length|) with
    - (had|decided|needed|him|her|them) to (call|dial|phone) <number> for
    - consented (for|to) <finding> (repair|surgery|excision|removal|resection|drainage|ablation|treatment|fixation)

  # These headings end the section before them, and set no flag.
  headings:
    - (history of present illness|history of the present illness|history of presenting complaint|present illness|hpi|hpc)
    - (chief|presenting|main) (complaint|complaints|problem)
    - (clinical|patient|interval|birth|developmental|) history
    - (cc|reason for (admission|visit|referral|consultation|exam)|indication|indications|subjective|objective)
    - (review of systems|systems review|ros|vitals|vital signs|labs|laboratory|investigations|imaging|results|findings)
    - (physical|clinical|on|) (exam|examination)
    - (o/e|assessment|plan|a/p|a&p|assessment (and|&|/) plan|impression|impressions|conclusion|summary|recommendations)
    - (current|home|discharge|) (medications|meds)
    - (admission|admitting|discharge|final|principal|primary|secondary|) (diagnosis|diagnoses)
    - (brief|) (hospital|ed|clinical) course
    - (active|current) (problems|issues)
    - (problem list|procedure|procedures|disposition|follow up|discussion|case report|case presentation)

  negated:
    before:
      - no
      - (without|w/o|neither|nil|zero|denying|deny|denies|denied)
      - no (known|longer|further|c/o)
      - (denies|denied|deny) (, however ,|that (he|she|they) (has|had|have|is|was))
      - (nor|neither) (has|had|does|did|is|was) (he|she|there|the patient)
      - (free|devoid|clear|(fall|falls|fell) short|in the absence) of
      - (absence|lack) of (any|<sign>|<finding>)
      - (uninvolved|unaffected|uncomplicated|unaccompanied) by
      - (nothing|little) (in the history|on examination|) (to suggest|to indicate|suggestive of|suspicious for)
      - (argues|argue|argued|speaks|evidence) against
      - <not> (<clearly>|been|) (having|experiencing|showing|reporting|exhibiting|demonstrating|noticing|endorsing)
      - <not> (meet|fulfil|fulfill) (the|) criteria for
      - free from
      - (<be>|test|tests|testing|screen|serology|culture|came back|returned|) (all|also|both|) (negative|neg|-ve|unremarkable) for
      - <not> (yet|ever|currently|previously|really|recently|actually|clearly|) (have|has|had|having|show|shown any|showed|reveal|revealed|demonstrate|report|reported any|describe|endorse|experience|experienced|experiencing|develop|developed|exhibit|exhibited|display|notice|noticed|note|find|detect|identify|observe|see|feel|become|suffer|suffered|cause|suggest|indicate|support|confirm|recall|think|believe|suspect|use|drink|smoke|admit to|appreciate)
      - <not> <seen> (any|to have)
      - <not> (complain|complained|complaining|suggestive|indicative|aware|diagnostic|typical) (of|for)
      - <not> (been|) (associated|diagnosed|consistent|compatible|present|presented) with
      - <not> (accompanied|complicated|followed|preceded|troubled|bothered|affected) by
      - <cannot> (recall|remember|find|see|detect|elicit|feel)
      - <not> (get|getting|notice|elicit|palpate|hear|give|mention|contain|produce|result in|voice|express) any
      - <not> been told (that|) (he|she|they)
      - <not> (known|thought|appear|seem) to (have|be)
      - <not> (been|in|) any
      - (fail|fails|failed) to (show|reveal|demonstrate|detect|identify)
      - (rules|ruled) out (for|)
      - <be> ruled out for
      - (excludes|excluded)
      - (none|<not> one) (had|has|have|showed|developed|of)
      - '\(-\)'
    near_before: [nor, (absence|lack) of, rather than, instead of, no to, <not> (a|an|due to|in|from)]
    just_before: [<not>, <not> (been|clinically|overtly|acutely|appear|look|feeling|<clearly>), ø, ', - <finding>',
      non, absent, negative, neg, -ve]
    after:
      - <be> (all|also|both|notably|) (absent|negative|denied|excluded|ruled out|lacking)
      - (not|never|(isn|wasn|aren|weren)'t) (been|) (<clearly>|) <seen>
      - <be> (not|never) (a feature|a problem|an issue|features|part of)
      - no longer (present|seen|evident|visible)
      - <cannot> be <seen>
      - (ruled out|excluded|denied)
      - did not (occur|develop|recur)
      - (test|tests|testing|screen|serology|came back|returned) negative
      - ', which (was|were|has been) (ruled out|excluded)'
    just_after:
      - (absent|negative|neg|-ve|free|denies <stop>)
      - '\(-\)'
      - <separator> (no|none|nil|n|never|denies|denied|absent|negative|neg|not <seen>|none <seen>|false) <stop>
      - '\( (no|none|absent|denied|negative) \)'
    until:
      - (;|except|apart from|aside from|other than|besides|save for|only|instead|despite|in spite of|still|otherwise)
      - (because|owing to|given|until|so|therefore|thus|hence)
      - (who|which|whose|whom|where|then|now|:|, (making|suggesting|indicating|confirming))
      - <finding> (has|had) (a|) <finding>
      - (he|she|they|i|we|the <patient>|pt)
      - (<says>|<presents>|positive|+|+ve|\(+\)|[x]|☑|☒|continues|remains|remained)
      - (,|and) (also|subsequently|later|) (has|had|have|is|was|does|did|shows|showed|developed|develops|revealed|feels|felt|there|it|started|takes|treated|diagnosed|just)
      - (,|and) (the|) <finding> (is|was|has|had|persists|persisted|continues|improved|improving|worsened|worsening|remains|began|started|present|:)
      - (,|and) (<their>|the|this|gets|became|becomes|appears)
      - to (explain|account for) (the|<their>|this)
      - (,|and) <finding> (productive|since|x|for <count>)
      - ', and <finding> (are|were) (frequent|common|typical|prominent)'
      - (examination|exam|imaging|mri|ct) (shows|showed|reveals|revealed)
    until_unless_or:
      - (,|and) (a|an|some|mild|moderate|severe|slight|minimal|marked|trace|small|large|occasional|persistent|ongoing|chronic|stable|bilateral|diffuse|normal|good|regular|soft|likely|probable|possible|known|<number>|<history>|h/o)
      - (of|in|to|about) <their>
      - (,|and) (<their>|) <kin>
    until_next_item: [with, ', with (a|an|the|last)', for, after, following, since, when, while, due to, secondary to]
    headings: [(pertinent|relevant|important) negatives]

  historical:
    before:
      - <history> (is|was|) (of|significant for|notable for|positive for|remarkable for|includes|included|including|)
      - (h/o|s/p|b/g|status post|clinical history of|background (of|includes)|fh|fhx|pmhx|phx|comorbidities (include|included|including|of))
      - (medical|health|chronic|other medical) (problems|conditions|issues|illnesses|comorbidities) (include|included|including|are|such as|consist of)
      - (risk factors|risk factors for (<finding>|coronary disease|coronary artery disease)) (include|included|including|are)
      - diagnosed (last (year|spring|summer|autumn|fall|winter)|in <date>|at (the|) age (of|) <count>|<count> (years|months) ago) (with|as)
      - <count> (months|years) (prior|before) (to|) (admission|presentation|this) (,|) (he|she|the patient) (had|underwent|was diagnosed)
      - (has|had|have) a <count> (year|yr) <history> of
      - (carries|carried|with) (a|the) (prior|previous|known) diagnosis of
      - (carries|carried) (a|the) (diagnosis|diagnoses) of
      - (back|) in <date> (,|) (he|she|the patient) (had|was diagnosed|underwent|suffered|sustained|was treated|was found to have)
      - <start> in <year>
      - <start> (last year|at (the|) age (of|) <count>|(many|some|) years ago)
      - (on|during|at) (<their>|a|the) (last|previous|prior) (admission|hospitalization|hospitalisation|visit)
      - (previous|prior|past|multiple prior) (episode|episodes|bouts|admission|admissions|hospitalization|hospitalizations|diagnosis|surgery) (of|for|with)
      - had (previously|) (undergone|been treated for|been followed for)
      - (is|been) followed (up|) for
      - (in the past|in <date>|<count> (years|months) ago|last year) (,|) (which|that|) (showed|revealed|demonstrated|confirmed)
      - (after|following) (a|an) (recent|) (admission|hospitalization|stay) for
      - family <history> (is|was|) (of|significant for|notable for|positive for|remarkable for|)
      - (previously|formerly|once) (been|) (had|diagnosed|treated|documented|known|diagnosed with|diagnosed as|found to have|noted to have|underwent|treated for|suffered|experienced|admitted for|admitted with|hospitalized for)
      - (known case of|(is|) known to (have|suffer from)|known for|with known|known with|survivor of|recovered from|used to have)
      - (in the past|in childhood|as a child|as a teenager|<count> (years|yrs) (ago|earlier|previously))
    near_before: [long standing, longstanding, lifelong, pre-existing, preexisting, (has|with|<their>) chronic, childhood <finding>,
      earlier <finding>, prev, previous, prior, former, past, remote, old, healed, resolved, known, ex, childhood history of, resolution of]
    after:
      - (in the past|in the remote past|in childhood|during childhood|as a child|as a teenager|in (his|her) (youth|teens|twenties))
      - (<count>|a|some) (year|years|yr|yrs|months|decades) (ago|earlier|previously|back|before|prior)
      - (last year|for (many|several|) years|since (childhood|infancy|<date>)|at (the|) age (of|) <count>)
      - (diagnosed|dx|dating from|dating back to) <date>
      - (before|previously) (<end>|.|and|but)
      - (since (he|she) was|when (he|she) was (a|<number>|young|younger)|as (a young|an infant)|last (spring|summer|autumn|winter))
      - (with|during|in) (a|her) (first|second|last|previous|prior) pregnancy
      - (years|decades|long) ago
      - in <date>
      - (, which|which|that|, now|, since|) (has|have|had|is|) (now|since|completely|fully|) resolved
      - (has|have|had) (now|since|) (settled|cleared|disappeared)
      - (,|) in remission
      - (,|) who (now|) (presents|presented) with
    between: [<person> (with|w/), '<person> (,|) who (has|suffers from)']
    between_and:
      - (,|) who (now|initially|recently|) (was|is|has been|) (<presents>|developed|fell|underwent)
      - (presents|presented|presenting|p/w|now with|here (with|for)|(admitted|readmitted|referred|transferred) (with|for))
    just_after: ['\( <date> \)', <date>, survivor, previously, <history> <stop>, resolved]
    until:
      - (<presents>|now|today|currently|current|presently|new|newly|yesterday|tonight|this (morning|week|admission))
      - (who|he|she|the <patient>|pt) (<says>|is|was)
      - (complains|complained|complaining|c/o|found to|noted to|because|with worsening|with complaints|with a chief|here)
      - (developed|develops|began|started having|was in (his|her) usual)
      - (with|and|for) (a|) <count> <short_unit>
      - ', with'
      - (,|and) (he|she) (has|does)
      - ; (he|she|the|this|there|it|on|will|plan|no|has|is|<says>|denies)
      - ; <finding> (is|was|has|since|x|began|started|worse|worsening|improving)
      - who (fell|sustained|underwent|noticed|has (been having|had|noticed|developed))
      - (,|and) (i|we)
      - (,|and) (reports|denies|no|has|is)
      - (examination|exam) (shows|showed|reveals|revealed)
    until_next_item: [recent, recently, ', with (a|an|the|last)', acute]
    headings:
      - (past|previous|prior|personal) (medical|surgical|psychiatric|ocular|medical and surgical|medical / surgical|) <history>
      - (medical|surgical|social) <history>
      - (pmh|pmhx|psh|pshx|shx|pohx|phx|background|comorbidities|co-morbidities|resolved problems|habits)
      - (past|previous|prior|chronic|other medical) (illnesses|conditions|problems|diagnoses|surgeries|operations)
      - past (medical|surgical|) (and|/|,) (social|surgical|medical) <history>
      - past (gynecologic|obstetric|cardiac|oncologic|ophthalmic|psych|med) <history>
      - (drug|known|) (allergies|allergy|adverse reactions)
      - (family (medical|and social|) <history>|fh|fhx|fam hx)
    section_until: [<start> (now|today|currently), (presents|presented|presenting) (with|today|to), on (exam|examination), now has]

  hypothetical:
    before:
      - (if|unless|whether|in case of|in the event of|as if)
      - should (he|she|they|you|there|the|any|<finding>)
      - (rule out|r/o|exclude|to be ruled out for)
      - (<cannot>|<not>) (entirely|completely|definitively|) (rule out|exclude|ruled out|excluded)
      - (possibility|suspicion|question|risk|risks|chance|likelihood|prevention|fear) (of|for|that)
      - (suspicious|concerning|concern|concerns|concerned|worrisome|worried) (for|that|of)
      - (suspect|suspects|suspected|suspecting|consider|considering|differential|differentials|ddx)
      - (evaluate|assess|screen|screening|screened|monitor|monitored|monitoring|watch|watching|look|looking|check|observe|watch out) for
      - (return|call|come back) (to the (ed|er|emergency department|emergency room|clinic)|to clinic|us|your doctor|immediately|) (for|with)
      - (rtc|rted|go to the (er|ed|emergency department|emergency room)) for
      - seek (immediate|urgent|emergency|) (medical|) (care|help|attention|advice) for
      - (may|might|could) (also|) (have|be (due|secondary|related) to)
      - (may|might|could|can) (also|) (be|represent|reflect|indicate|suggest|cause|develop|include|lead to|result in|experience)
      - (to prevent|to avoid|prophylaxis (for|against)|(vaccinated|vaccine|vaccination|immunized) (for|against))
      - (warned|counseled|counselled|educated) (about|of|on|regarding)
      - (risks|side effects|complications) (include|including|such as)
      - <risks> (of (the|this|) (procedure|surgery|operation)|) (were|have been|) <discussed> (with|)
      - <risks> (of (the|this|) (procedure|surgery|operation)|) (,|) (include|including|such as)
      - (<discussed>|understands|accepts|accepted) (the|) risks
      - (side effects|complications) (were|) <discussed> (,|) (including|such as|:)
      - consented for
      - (call|dial|phone|ring|contact|notify|page|see|tell) <help> (immediately|right away|) (for|with|about any)
      - (go|come|report|proceed) to (the|) (nearest|) (er|ed|a&e|emergency department|emergency room|hospital|urgent care) (for|with) any
      - go to (the|) (nearest|) (er|ed|a&e|emergency department|emergency room|hospital|urgent care) (for|with)
      - (return|er|ed|safety) precautions (were|) (given|<discussed>|) (for|including|:)
      - (safety netted|safety netting|safety net advice) (given|) (for|about|regarding|re)
      - (at the first (sign|signs) of|be alert (for|to)|look out for|report any)
      - (as needed|prn) for
      - (,|:|<start>) question
    near_before: [possible, possibly, perhaps, maybe, questionable, query, potential, equivocal, doubt, doubtful, impending,
      unlikely, less likely, versus, vs, vs ., prevent, preventing]
    just_before: ['?', prn, as needed, p.r.n.]
    after:
      - <cannot> be (entirely|completely|definitively|) (ruled out|excluded)
      - (<be>|has|have|) <not> (yet|) (been|) (entirely|completely|) (ruled out|excluded)
      - (to|should|must) be (ruled out|excluded|considered)
      - <be> (also|strongly|initially|) (suspected|possible|considered|unlikely|less likely|questionable|uncertain|a possibility)
      - (may|might|could|can) (be present|occur)
    just_after: ['?', '\(?\)', suspected, suspect, unlikely, versus, vs, vs ., prophylaxis, prevention, precautions, screening, screen (:|<end>),
      risk, vaccine, vaccination, immunization]
    until:
      - (;|because|due to|secondary to|given|since|so|therefore|who|which|despite|<presents>|in (a|this) patient|in patients)
      - (and developed|showed|shows|revealed|reveals|confirmed|found to|in the setting of|in view of|in light of)
      - (,|and) (he|she|the <patient>) (was|is|has|had)
      - (for|of|from) <their>
      - ', (continue|start|increase|give|take|treat|will|we)'
    until_unless_or: [with, ', has']
    headings:
      - (differential|differential diagnosis|differential diagnoses|ddx|return precautions|warning signs|red flag advice)
      - (possible|potential) (side effects|complications)
      - (risks|when to (call|return|seek help))

  other_person:
    before:
      - <relative>
      - relative (has|had|with|who|died|:)
      - (<their>|both|the|<start>) parents (both|also|) (have|had|with|died|suffer|suffered|deceased|<finding>|:|-|<end>)
      - (family <history> (is|was|) (of|significant for|notable for|positive for|remarkable for|)|fh|fhx|fam hx)
      - (with|to|from) (<their>|) <kin> (,|) who
      - (mother|father|son|daughter) of the <patient>
      - (maternal|paternal|parental) (<history>|side)
      - (contact|contacts) (with|had|has|have)
      - (someone|somebody|others|people|twin) (with|has|had|who)
      - in (<their>|the) family ,
    after:
      - in (<their>|the|a|both|one|two|) (maternal|paternal|older|younger|) <kin>
      - (runs|run|) in (<their>|the) family
      - on (<their>|the) (mother's|father's|maternal|paternal) side
    just_after: ['\( (maternal|paternal|) <kin>', '(-|:) (maternal|paternal|) <kin> <stop>']
    until:
      - (;|he|she|him|i|the <patient>|our <patient>|this <patient>|pt|personal|himself|herself)
      - (the|this) (child|boy|girl|baby|infant|newborn|neonate|fetus|foetus)
      - (,|and) (there|the|since then)
      - (health care proxy|next of kin|caregiver|carer|power of attorney)
      - (<be>|) (healthy|well|unaffected|uneventful|unremarkable|normal) (,|) and (<finding>|suffers)
      - (<says>|<presents>|denies|denied|noted|observed|witnessed|found|saw|thinks|thought|feels|believes|called|brings)
      - (deny|report|state|say|describe|feel|think|notice|explains|relates|wonders|phoned|rang|updated|visited|visiting|agrees|helps|assists|cares|administers|gave|gives|drove|took|takes (him|her))
      - (concerned|worried|concern|concerns) (for|that|of|)
      - (sought|requests|requested|asks|asked|informed|counseled|counselled|aware)
      - (his|her) <finding>
      - (at birth|was born|on (exam|examination))
    headings: [(family (medical|and social|) <history>|fh|fhx|fam hx|family)]
    section_until: [<start> (now|today|currently), (presents|presented|presenting) (with|today|to), on (exam|examination),
      <start> (c/o|complains|complaining), now has, <start> (he|she) (complains|now|currently|is here), personal history,
      <start> (the|) <patient> (is|was|has|had|reports|complains)]
