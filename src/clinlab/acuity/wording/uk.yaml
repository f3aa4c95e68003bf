# The UK site's wording. <a|b> is a choice of words, and {name} is a slot:
#   {A} {B}, {a_side} {b_side}    the two eyes, by the note's own names or as right and left
#   {a} {b}                       their values;  {a_cc} {b_cc} are those with correction, where both were taken
#   {a_ph} {b_ph}                 a pinhole tail, if a pinhole was tried;  {a_pinhole} is that value alone
#   {how} {How}                   the correction, after or before a noun; often nothing when unaided
# The place of a pattern in its family decides its split, so add new ones at the end.
eye_names:
  - [RE, LE]
  - [RE, LE]
  - [R, L]
  - [R, L]
  - [RVA, LVA]
  - [right, left]
  - [Right, Left]
  - [right eye, left eye]
  - [Right eye, Left eye]
  - [Rt, Lt]
  - [OD, OS]
pinhole_tails:
  - " ({p} <PH|ph|pinhole|with pinhole|with PH|c PH>)"
  - " (<PH|ph|pinhole|PH:|pinholes to|with pinhole|improving with pinhole to> {p})"
  - "<,|> <PH|ph|pinhole|PH:|pinholing to|which pinholes to|and with a pinhole> {p}"
  - "<,|> <improving to|correcting to|which improves to|improved to|coming up to> {p} <with pinhole|with a pinhole|through a pinhole|with PH|on pinhole testing>"
  - "<,| -|> {p} <with pinhole|with PH|through the pinhole>"
units:
  logmar: "<| logMAR| logMAR| LogMAR>"
  letters: "< letters| letters| ETDRS letters|>"
phrases:
  SC: <unaided|unaided|UA|ua|(unaided)|(UA)|without glasses|uncorrected|without correction|sc>
  CC: <with glasses|with glasses|gls|c gls|(glasses)|with <her|his|their|current|own> <glasses|spectacles>|with contact lenses|with CL|aided|corrected|with correction|wearing <glasses|spectacles|contact lenses>|in glasses|cc>
  SC_before: <unaided|Unaided|uncorrected|UA>
  CC_before: <best corrected|Best-corrected|corrected|Aided|spectacle-corrected|BC>
  VA: <VA|VA|VAs|Vision|vision|Visual acuity|visual acuity|Visual acuities|acuity|Distance vision|Acuities|DVA>
  was: <was|is|was|measured|measures|remains|was recorded as|today is|today was|is stable at|is now|has dropped to|has improved to>
  lead: <||On examination, |On examination today |Today |O/E |In clinic today, |At this visit |I am pleased to say that |Unfortunately |On review, >
  who: <His|Her|Their|The|The patient's>

eye_first:
  - "{VA}{how}: {A} {a}{a_ph}, {B} {b}{b_ph}."
  - "{VA}{how} {A} {a}{a_ph} {B} {b}{b_ph}"
  - "{lead}{How}{VA} {was} {A} {a}{a_ph} and {B} {b}{b_ph}."
  - "{A}: {a}{how}{a_ph}\n{B}: {b}{how}{b_ph}"
  - "{who} {a_side} eye <sees|reads|achieves|manages> {a}{how}{a_ph} and the {b_side} <|eye ><|sees |reads >{b}{how}{b_ph}."
  - "{How}{VA} - {A} {a}{a_ph}; {B} {b}{b_ph}"
  - "{VA}<:| -|>\n{A} {a}{how}{a_ph}\n{B} {b}{how}{b_ph}"
  - "{VA} {A}={a}{a_ph} {B}={b}{b_ph}{how}"
  - "{lead}{VA} in the {a_side} eye {was} {a}{how}{a_ph}<,| and|;> in the {b_side} <eye |><it is |it was |>{b}{how}{b_ph}."
  - "{How}{VA}<:|> {A} <=|-|:> {a}{a_ph}<,| /| .> {B} <=|-|:> {b}{b_ph}"
  - "{who} {a_side} {VA} {was} {a}{a_ph} and {b_side} {b}{b_ph}{how}."
  - "{A} {a}{a_ph}, {B} {b}{b_ph}{how}. IOP {iop}/{iop}."
  - "Tested{how}, {A} {was} {a}{a_ph}, {B} {b}{b_ph}."
  - "{A} {VA} {a}{how}{a_ph}, IOP {iop}. {B} {VA} {b}{how}{b_ph}, IOP {iop}."
  - "{lead}the {a_side} eye {was} {a}{how}{a_ph}<, while| whereas|, and| but> the {b_side} eye {was} {b}{how}{b_ph}."
  - "{VA} ({date}){how}: {A} {a}{a_ph} / {B} {b}{b_ph}"
  - "{VA}{how} on {date}<:|,> ({A}) {a}{a_ph} ({B}) {b}{b_ph}."
  - "With the {a_side} eye <he|she> reads {a}{how}{a_ph}, with the {b_side} {b}{how}{b_ph}."
  - "{who} {How}{VA} in the {a_side} eye {was} {a}{a_ph}. <In the {b_side} eye it is|The {b_side} eye is|The {b_side} was> {b}{how}{b_ph}."
  - "{VA}<:|> {A}{how} {a}{a_ph}<,|;|> {B}{how} {b}{b_ph}<.|>"
value_first:
  - "{VA} {a} {A}{a_ph}, {b} {B}{b_ph}{how}."
  - "{lead}{How}{VA} {was} {a} in the {a_side} eye{a_ph} and {b} in the {b_side}<| eye>{b_ph}."
  - "{who} {VA}{how} {was} {a} on the {a_side}{a_ph}, {b} on the {b_side}{b_ph}."
  - "{VA}{how}<:|> {a} {A}{a_ph} <and |& |>{b} {B}{b_ph}"
  - "<He|She|The patient> <sees|reads|could read|achieved|is seeing> {a} <with|in|from> the {a_side} eye{a_ph} and {b} <with|in|from> the {b_side}{b_ph}{how}."
  - "I recorded {How}{VA} of {a}{a_ph} in the {a_side} eye and {b}{b_ph} in the {b_side} eye."
  - "{who} {How}{VA} {was} {a}{a_ph} <in|on> the {a_side}<| eye><,| and> {b}{b_ph} <in|on> the {b_side}<| eye>."
  - "{How}{VA} {a} ({A}){a_ph}; {b} ({B}){b_ph}"
  - "{lead}{VA} {was} {a}{how} {A}{a_ph} and {b}{how} {B}{b_ph}."
  - "{lead}{How}{VA} {was} {a}{a_ph} and {b}{b_ph} in the {a_side} and {b_side} eyes<,|> respectively."
  - "{a} {A}{how}{a_ph}, {b} {B}{how}{b_ph}, pressures {iop} and {iop}."
  - "<We|I> <found|measured|noted> {VA}{how} <of|at> {a} {A}{a_ph}<,| and> {b} {B}{b_ph}<| today>."
  - "{VA} stands at {a} for the {a_side} eye{a_ph} and {b} for the {b_side}{b_ph}{how}."
  - "{who} {VA} {was} {a} in <his|her|the> {a_side} eye{how}{a_ph}<, compared with|, against| and only| but> {b} in the <other eye|fellow eye|{b_side}>{how}{b_ph}."
  - "{How}{VA}<:| of> {a} ({A}){a_ph}<,| and> {b} ({B}){b_ph}<.|, IOP {iop}/{iop}.>"
unnamed:
  - "{VA}{how} {a}{a_ph}, {b}{b_ph}"
  - "{How}{VA}<:|> {a}{a_ph}<,|;> {b}{b_ph}."
  - "{lead}{VA} {a}{a_ph} & {b}{b_ph}{how}."
  - "{who} {VA}{how} {was} {a}{a_ph} and {b}{b_ph}<.| respectively.>"
  - "{VA} {a}{how}{a_ph} <|/ |- >{b}{how}{b_ph} IOP {iop}/{iop}"
  - "{How}{VA} today {a}{a_ph} and {b}{b_ph}, IOPs {iop} and {iop}."
  - "{VA}{how} <R/L|(R, L)|right and left|RE/LE><:|> {a}{a_ph}<,| and> {b}{b_ph}"
one_eye:
  - "{A} {VA} {a}{how}{a_ph}."
  - "{lead}{VA} in the {a_side} eye {was} {a}{how}{a_ph}."
  - "{who} {a_side} eye {was} {a}{how}{a_ph}."
  - "{How}{VA} {was} {a} in the <affected |operated ||>{a_side} eye{a_ph}."
  - "{VA} {A}<:|> {a}{how}{a_ph}<.|, other eye not tested.>"
  - "Following treatment to the {a_side} eye, {How}{VA} {was} {a}{a_ph}."
  - "The {a_side} eye <is quiet and|has settled and|now> <sees|reads|achieves> {a}{how}{a_ph}."
  - "{a}{how} {A}{a_ph}, review {wait}."
  - "<After|Since> {a_side} <cataract surgery|injections|laser> <his|her|the> {VA} <in that eye |>{was} {a}{how}{a_ph}."
  - "{who} {a_side} {VA}{how} {was} {a}{a_ph}<.|, which is as expected.>"
pinholes_apart:
  - "{VA}{how} {A} {a} {B} {b}, PH {A} {a_pinhole} {B} {b_pinhole}."
  - "{VA}{how}: {A} {a}, {B} {b}<.|;|\n> <Pinhole|PH|With pinhole><:|> {A} {a_pinhole}, {B} {b_pinhole}"
  - "{How}{VA} {a} {A} and {b} {B}; pinhole gives {a_pinhole} and {b_pinhole}."
  - "{lead}{How}{VA} {was} {a} in the {a_side} eye and {b} in the {b_side}, <improving|correcting> to {a_pinhole} and {b_pinhole} <with pinhole|with a pinhole|respectively with pinhole>."
  - "{VA}{how} {a} {A}, {b} {B}. <Through a pinhole|With PH|Pinhole acuity was> {a_pinhole} {A}<,| and> {b_pinhole} {B}."
both_corrections:
  - "{VA} {A} {a} {SC}{a_ph}, {a_cc} {CC}; {B} {b} {SC}{b_ph}, {b_cc} {CC}."
  - "{SC_before} {VA}<:|> {A} {a}{a_ph}<,|> {B} {b}{b_ph}<.|;|\n> {CC_before}<:|> {A} {a_cc}<,|> {B} {b_cc}."
  - "{VA} {CC} {A} {a_cc} {B} {b_cc}, {SC} {A} {a}{a_ph} {B} {b}{b_ph}."
  - "{lead}{VA} {was} {a} in the {a_side} eye{a_ph} and {b} in the {b_side}{b_ph} {SC}, <improving to|and|correcting to> {a_cc} and {b_cc} {CC}."
  - "{A}<:|> {a} {SC}{a_ph}<,| improving to| and> {a_cc} {CC}<.|\n> {B}<:|> {b} {SC}{b_ph}<,| improving to| and> {b_cc} {CC}."
  - "The {a_side} eye reads {a}{a_ph}, or {a_cc} {CC}, and the {b_side} {b}{b_ph}, or {b_cc} {CC}."
  - "{VA} {was} {a_cc} {CC} <in|on> the {a_side} and {b} {SC} <in|on> the {b_side}{b_ph}."
  - "{A} {SC} {a}{a_ph}, {B} {CC} {b_cc}."
  - "{VA} {A} {a} {SC}{a_ph}<,|;> {B} {b_cc} {CC}"
  - "{who} {VA} {CC} {was} {a_cc} {A}, {b_cc} {B}<.|;> {SC} <it is|it was|> {a} {A}{a_ph}, {b} {B}{b_ph}."
refraction:
  - "{SC_before} {A} {a}, {B} {b}. Refraction {A} {rx} gives {a_cc}, {B} {rx} gives {b_cc}."
  - "{VA} {A} {a} {B} {b}\n<Refraction|Rx|Subjective><:|> {A} {rx} <= |VA |>{a_cc}<,|;|\n> {B} {rx} <= |VA |>{b_cc}"
  - "Refracted to {a_cc} {A} ({rx}) and {b_cc} {B} ({rx})."
  - "<On refraction|With refraction|With a new prescription> the {a_side} eye <reached|achieved|improves to> {a_cc} and the {b_side} {b_cc}."
  - "BCVA<:|> {A} {a_cc}<,|> {B} {b_cc}<.| ({rx}, {rx}).>"
earlier:
  - "Previously {A} {a}{how}."
  - "<At the last visit|Last time|{n} months ago|At referral|On {date}> {VA}{how} was {a} {A}<,| and> {b} {B}."
  - "The {a_side} eye had been {a}{how} on {date}."
  - "<Pre-op|Baseline|Previous|Optician's> {VA} {A} {a}{how}{a_ph}."
  - "<Last year|At presentation|Before treatment> <it|{VA}> was {a}{how} in the {a_side} eye."

before:
  - "Dear <Dr Okafor|Dr Patel|Doctor|Colleague|Mrs Reid|Mr Nowak>,"
  - "<Clinic date|Seen|Date><:|> <{date}|{day}>"
  - "<Thank you for referring|I reviewed|It was a pleasure to see|I saw> this {age}<-year-old| year old> <lady|gentleman|patient> in the <retina|glaucoma|genetics|cornea|general> clinic<| today| on {date}>."
  - "<Diagnosis|Dx|Diagnoses>: <right|left|bilateral|RE|LE|BE> <cataract|wet AMD|retinitis pigmentosa|keratoconus|POAG|Stargardt disease|macular hole|anterior uveitis>."
  - "<c/o|Complains of|Reports|Has noticed> <blurred vision|floaters|night blindness|distortion|a red eye> <in the left eye|in the right eye|RE|LE|> for <{wait}|{n} weeks|{n} months>."
  - "<POH|Past history>: <right|left|R|L> <phaco|vitrectomy|YAG capsulotomy|squint surgery> <{date}|{wait} ago>. <Wears glasses for reading.|Lost his glasses.|No contact lens wear.|>"
  - "<Diabetic|Hypertensive|Fit and well>, BP {bp}<.|, HbA1c {age}.> <Pain {n}/10.|>"
  - "<Has had|Completed> {n} injections to the <right|left> eye, the last <on {day}|{wait} ago>."
after:
  - "<IOP|IOPs|Pressures|GAT><:|> <{iop}/{iop}|R {iop} L {iop}|RE {iop}, LE {iop} mmHg|{iop} and {iop}>."
  - "<The intraocular pressure was|Pressures were> {iop} <mmHg |>in the right eye and {iop} <mmHg |>in the left."
  - "<Near vision|Near|Reading><:|> <N6 R, N8 L|N5 BE|RE N10 LE N6|J2>."
  - "<Vision is|VA|Binocularly|Sees> {like} <in each eye|BE|OU|in both eyes|with both eyes open|bilaterally>."
  - "<There was no improvement with a pinhole.|Pinhole did not help.|No RAPD.|Pupils were normal.>"
  - "<Ishihara|Colour plates|Colour vision> <{n}/17 RE, {n}/17 LE|R {n}/15 L {n}/15|{n}/17 in the right eye and {n}/17 in the left>."
  - "<Current glasses|Autorefraction|Focimetry>: <R|RE> {rx}, <L|LE> {rx}."
  - "<Anterior segments quiet|The corneas are clear|Early lens opacities|IOL well centred>. <CDR|C/D|Cup to disc ratio> <{cup} R, {cup} L|{cup}/{cup}|was {cup} in the right eye and {cup} in the left>."
  - "<OCT|Central thickness|CCT> <R {microns} L {microns}|{microns} microns on the right|shows no fluid>. <Fields 24-2 <full|stable>.|>"
  - "<The driving standard is|We would treat if it falls below|We hope to reach|Target|Registration needs worse than> {like}<.|, which I explained.>"
  - "<Continue|Start|Stop> <latanoprost nocte|dexamethasone 0.1% qds|lubricants|chloramphenicol> <RE|LE|BE|to the left eye|to the right eye><| for {wait}>."
  - "<Review in|r/v|Follow up|See again in|Plan: OCT in|F/U> <{wait}|{wait}|{n} months><.|, sooner if worse.>"
  - "<Yours sincerely|Kind regards|With best wishes>, <Consultant Ophthalmologist|Clinical Fellow|Specialist Optometrist>"
