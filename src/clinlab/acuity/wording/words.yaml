# Words that both sites use. sentences.yaml explains the notation.
# A phrase is drawn again each time that it is used.
eye_phrases:
  side: ["{side}"]
  eye: ["<the|the|his|her> {side} eye", "<the|the|his|her> {side}<| eye>"]
  in:
    - "in <the|the|his|her> {side} eye"
    - "in the {side}<| eye>"
    - "on the {side}<||| side>"
    - "<with|for|from> <the|his|her> {side}<| eye>"
    - "{side}<| eye>"
pinhole_tails:
  - " ({p} <PH|ph|pinhole|with pinhole|with PH|c PH>)"
  - " (<PH|ph|pinhole|PH:|with pinhole> {p})"
  - "<,|> <PH|ph|pinhole|PH:|and with a pinhole|P/H> {p}"
  - "<,| -| →> {p} <with pinhole|with PH|through the pinhole|PH|(pinhole)>"
pinhole_gain_tails:
  - "<,|> <improving to|correcting to|which improves to|improved to|coming up to|rising to> {p} <with pinhole|with a pinhole|through a pinhole|with PH|on pinhole testing>"
  - "<<, and|, but|;> <a pinhole|pinhole|the pinhole> <improves it to|lifts this to|gets it to|gives|brings it up to> {p}|<,|> <pinholing to|which pinholes to> {p}| (<pinholes to|improving with pinhole to> {p})>"
units:
  logmar: "<||| logMAR| LogMAR>"
  letters: "< letters| letters| ETDRS letters| ltrs|>"
phrases:
  SC: [unaided, unaided, UA, ua, (unaided), (UA), without glasses, uncorrected, without correction, sc, no glasses, without spectacles]
  CC:
    - "with <glasses|glasses|spectacles|specs|gls|correction>"
    - "<gls|c gls|cgl|(gls)|(glasses)|(aided)|aided|corrected|best corrected|cc|specs>"
    - "<with|with|in|wearing|using> <her|his|their|current|own|her own|his current|the new|distance> <glasses|glasses|spectacles|specs|prescription|correction>"
    - "<with|in|wearing> <contact lenses|CL|CLs|her contact lens|his lenses|RGP lenses|glasses|spectacles>"
  SC_before: [unaided, Unaided, uncorrected, Uncorrected, UA]
  CC_before: [best corrected, Best-corrected, corrected, Corrected, Aided, spectacle-corrected, BC]
  VA:
    - "<VA|VA|VA|VAs|V/A|DVA>"
    - "<vision|vision|Vision|Visions|sight|distance vision>"
    - "<visual acuity|Visual acuity|visual acuities|acuity|Acuities|distance acuity|chart acuity>"
  was:
    - "<was|is|was|is|were|are>"
    - "<measured|measures|remains|was recorded as|today is|today was|is stable at|is now|is only|is just|is reduced to|is down to|has dropped to|has improved to|is maintained at|is unchanged at|is excellent at>"
  sees: [sees, sees, reads, achieves, manages, achieved, could read, is seeing, scored, can see, sees only, reaches, read]
  moved: ["has <improved|recovered|risen|picked up|dropped|fallen|worsened|deteriorated|gone|declined>", "<improved|fell|went|is up|is down>"]
  before: [was, previously, prev, last visit, from, "{month}:", pre-op, baseline, formerly]
  but: [and, and, and, while, but, whereas]
  SC_name: [UCVA, UDVA, UAVA, VAsc]
  CC_name: [BCVA, BCVA, CDVA, VAcc]
  lead: ["", "", "", "<On examination, |On examination today |Today |O/E |In clinic today, |At this visit |I am pleased to say that |Unfortunately |On review, |On arrival |Reassuringly, |This morning >"]
  who: [His, Her, Their, The, The patient's, "{name}'s"]
  they: [he, she, he, she, the patient, pt, "{name}"]
  They: [He, She, The patient, "{name}"]
  aside: ["", "", "", "", "<, with N{n} for near| (IOP {iop})| because of {finding}| owing to {diagnosis}|, as it was in {month}>"]
  brief: ["IOP {iop}", "IOP {iop}, {finding}", "{finding}", "pressure {iop} mmHg", "CMT {microns}", "C/D {cup}"]
  chart: ["<Chart|Distance chart|Letter chart|Picture test|Crowded test|Acuity test|Clinic chart|Portable chart>"]
  month: [January, February, March, April, May, June, July, August, September, October, November, December, the spring, the summer]
  name: ["<Mr|Mrs|Ms|Miss|Dr> <Okafor|Patel|Reid|Nowak|Whitlock|Abara|Lindqvist|Chaudhry|Moreno|Tran|Gallacher|Pemberton|Idris|Costa>"]
  side: [right, left]
  eye: [right, left, right eye, left eye, RE, LE, R, L, both eyes, BE]
  clinic: [retina, glaucoma, genetics, cornea, general, medical retina, vitreoretinal, uveitis, oculoplastic, neuro-ophthalmology, paediatric, emergency, cataract, contact lens, strabismus, low vision]
  diagnosis:
    - "<cataract|wet AMD|dry AMD|retinitis pigmentosa|keratoconus|POAG|Stargardt disease|macular hole|anterior uveitis|ocular hypertension|amblyopia>"
    - "<branch vein occlusion|CRVO|diabetic maculopathy|central serous retinopathy|optic neuritis|Fuchs dystrophy|microbial keratitis|blepharitis|angle closure|high myopia>"
    - "<retinal detachment|epiretinal membrane|scleritis|cone dystrophy|ptosis|corneal abrasion|pigment dispersion|toxoplasmosis|giant cell arteritis|convergent squint>"
  finding:
    - "<a dense cataract|mild nuclear sclerosis|capsule thickening|a corneal scar|stromal oedema|a {n} mm ulcer|a quiet chamber|{n}+ cells|a shallow chamber|punctate staining>"
    - "<macular oedema|subretinal fluid|geographic atrophy|soft drusen|a pale disc|disc swelling|an inferior notch|a horseshoe tear|vitreous haemorrhage|scattered exudates>"
  measure:
    - "<{thing} {number}|{thing}: {number} {unit}|{number} {unit} of {thing}|{thing} <was|is|of|at> {number} {unit}>"
    - "<{thing} R {number} L {number}|{thing} {number} and {number}|{thing} from {number} to {number} {unit}|{number}{unit} {thing}>"
  thing:
    - "<cells|flare|haze|defect|hypopyon|break|tear|staining|lid height|lagophthalmos|pupil|deviation|prism|abduction|elevation|thickness|bleb|indentation|power|grade>"
    - "<stage|zone|score|dose|pH|pulse|glucose|eGFR|weight|spot size|burns|tear break-up|amplitude|flicker|stereo|pachymetry|K reading|cell count|redness|headache>"
  number: ["{n}", "{n}", "{iop}", "{age}", "{size}", "{cup}", "{microns}", "<1|2|3|0.5>+", "{n}/<10|9|13|40>", "{decibels}"]
  unit: [mm, mm, "%", mg, ml, D, dB, degrees, seconds, clock hours, o'clock, x, hourly, days, weeks, units, microns, mJ, cm]
  symptom: [blurred vision, floaters, flashing lights, night blindness, distortion, a red eye, glare, watering, double vision, headaches, photophobia, aching, difficulty reading, a shadow]
  procedure: [cataract surgery, phaco, vitrectomy, YAG capsulotomy, squint surgery, injections, laser, trabeculectomy, corneal graft, cross-linking, iridotomy, lid surgery]
  drug: [latanoprost, timolol 0.25%, dexamethasone 0.1%, lubricants, chloramphenicol, ofloxacin, cyclopentolate 1%, prednisolone 40 mg, acetazolamide 250 mg, ranibizumab, methotrexate 15 mg, dorzolamide]
