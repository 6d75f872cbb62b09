# Written from ml/stages/table.py and params.yaml by each run. Edits are lost.
stages:
  demo_corpus:
    desc: Synthetic Thai speech, with damaged labels for most of it.
    cmd: ethai stage demo_corpus
    deps:
    - ml/stages/demo.py
    - ml/corpora/demo
    params:
    - seed
    - demo
    outs:
    - artifacts/demo_corpus
  raw_corpora:
    desc: Every corpus as tables of clips and of labels.
    cmd: ethai stage raw_corpora
    deps:
    - artifacts/demo_corpus
    - ml/stages/corpora.py
    - ml/stages/keyed.py
    - ml/stages/sources.py
    - ml/corpora
    - ml/audio
    - ml/text
    - ml/stages/streams.py
    params:
    - data
    outs:
    - artifacts/raw_corpora
  anchor_model:
    desc: The second opinion on every clip.
    cmd: ethai stage anchor_model --unset augmentation
    deps:
    - artifacts/raw_corpora/precise
    - ml/stages/anchor.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/starting.py
    - ml/evaluation
    - ml/whisper
    params:
    - seed
    - language
    - anchor
    outs:
    - artifacts/anchor_model
  anchor_transcripts:
    desc: The anchor's text for each clip that is refined. If it is lazy, for those that have no label.
    cmd: ethai stage anchor_transcripts
    deps:
    - artifacts/anchor_model
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/train/labels.parquet
    - artifacts/raw_corpora/dev
    - ml/stages/anchor.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/starting.py
    - ml/evaluation
    - ml/whisper
    params:
    - refinement.strategy
    - refinement.lazy_anchor
    - refinement.relabel_precise
    outs:
    - artifacts/anchor_transcripts
  zipformer_iter0:
    desc: A Zipformer trained on the labels as they came.
    cmd: ethai stage zipformer_iter0 --unset augmentation
    deps:
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/train/labels.parquet
    - artifacts/raw_corpora/dev
    - artifacts/raw_corpora/train/weights.json
    - ml/stages/zipformer.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/refinement/guards.py
    - ml/refinement/settings.py
    - ml/evaluation
    - ml/stages/starting.py
    - ml/stages/last_pass.py
    params:
    - seed
    - zipformer
    outs:
    - artifacts/zipformer_iter0
  review:
    desc: A reviewer's corrections and equivalent spellings, if there are any.
    cmd: ethai stage review --unset refinement.corrections,refinement.spellings
    deps:
    - artifacts/raw_corpora/train/clips.parquet
    - ml/stages/review.py
    - ml/stages/keyed.py
    - ml/corpora
    - ml/audio
    - ml/text
    outs:
    - artifacts/review
  refined_labels_iter1:
    desc: Each clip's label, kept, repaired or dropped with the help of zipformer_iter0, and why.
    cmd: ethai stage refined_labels_iter1 --unset refinement.guards
    deps:
    - artifacts/zipformer_iter0
    - artifacts/anchor_transcripts
    - artifacts/anchor_model
    - artifacts/review
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/train/labels.parquet
    - ml/stages/relabel.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/stages/judging.py
    - ml/refinement
    - ml/evaluation
    - ml/whisper
    params:
    - language
    - refinement.strategy
    - refinement.threshold
    - refinement.lazy_anchor
    - refinement.relabel_precise
    - refinement.read_numbers
    outs:
    - artifacts/refined_labels_iter1
  zipformer_iter1:
    desc: zipformer_iter0, trained on with refined_labels_iter1.
    cmd: ethai stage zipformer_iter1 --unset refinement.splice,refinement.guards,augmentation
    deps:
    - artifacts/zipformer_iter0
    - artifacts/refined_labels_iter1/labels.parquet
    - artifacts/refined_labels_iter1/ended.json
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/dev
    - artifacts/raw_corpora/train/weights.json
    - ml/stages/zipformer.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/refinement/guards.py
    - ml/refinement/settings.py
    - ml/evaluation
    - ml/stages/starting.py
    - ml/stages/last_pass.py
    params:
    - seed
    - refinement.training
    outs:
    - artifacts/zipformer_iter1
  refined_labels_iter2:
    desc: Each clip's label, kept, repaired or dropped with the help of zipformer_iter1, and why.
    cmd: ethai stage refined_labels_iter2 --unset refinement.guards
    deps:
    - artifacts/zipformer_iter1
    - artifacts/anchor_transcripts
    - artifacts/anchor_model
    - artifacts/review
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/train/labels.parquet
    - artifacts/refined_labels_iter1/labels.parquet
    - artifacts/refined_labels_iter1/decisions.parquet
    - ml/stages/relabel.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/stages/judging.py
    - ml/refinement
    - ml/evaluation
    - ml/whisper
    params:
    - language
    - refinement.strategy
    - refinement.threshold
    - refinement.lazy_anchor
    - refinement.relabel_precise
    - refinement.read_numbers
    outs:
    - artifacts/refined_labels_iter2
  zipformer_iter2:
    desc: zipformer_iter1, trained on with refined_labels_iter2.
    cmd: ethai stage zipformer_iter2 --unset refinement.splice,refinement.guards,augmentation
    deps:
    - artifacts/zipformer_iter1
    - artifacts/refined_labels_iter2/labels.parquet
    - artifacts/refined_labels_iter2/ended.json
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/dev
    - artifacts/raw_corpora/train/weights.json
    - ml/stages/zipformer.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/refinement/guards.py
    - ml/refinement/settings.py
    - ml/evaluation
    - ml/stages/starting.py
    - ml/stages/last_pass.py
    params:
    - seed
    - refinement.training
    outs:
    - artifacts/zipformer_iter2
  refined_labels_iter3:
    desc: Each clip's label, kept, repaired or dropped with the help of zipformer_iter2, and why.
    cmd: ethai stage refined_labels_iter3 --unset refinement.guards
    deps:
    - artifacts/zipformer_iter2
    - artifacts/anchor_transcripts
    - artifacts/anchor_model
    - artifacts/review
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/train/labels.parquet
    - artifacts/refined_labels_iter1/labels.parquet
    - artifacts/refined_labels_iter2/labels.parquet
    - artifacts/refined_labels_iter2/decisions.parquet
    - ml/stages/relabel.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/stages/judging.py
    - ml/refinement
    - ml/evaluation
    - ml/whisper
    params:
    - language
    - refinement.strategy
    - refinement.threshold
    - refinement.lazy_anchor
    - refinement.relabel_precise
    - refinement.read_numbers
    outs:
    - artifacts/refined_labels_iter3
  zipformer_iter3:
    desc: zipformer_iter2, trained on with refined_labels_iter3.
    cmd: ethai stage zipformer_iter3 --unset refinement.splice,refinement.guards,augmentation
    deps:
    - artifacts/zipformer_iter2
    - artifacts/refined_labels_iter3/labels.parquet
    - artifacts/refined_labels_iter3/ended.json
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/dev
    - artifacts/raw_corpora/train/weights.json
    - ml/stages/zipformer.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/refinement/guards.py
    - ml/refinement/settings.py
    - ml/evaluation
    - ml/stages/starting.py
    - ml/stages/last_pass.py
    params:
    - seed
    - refinement.training
    outs:
    - artifacts/zipformer_iter3
  best_zipformer:
    desc: The round that the speech LLM builds on, with its labels.
    cmd: ethai stage best_zipformer --unset last_pass
    deps:
    - artifacts/zipformer_iter0
    - artifacts/zipformer_iter1
    - artifacts/zipformer_iter2
    - artifacts/zipformer_iter3
    - artifacts/raw_corpora/train/labels.parquet
    - artifacts/refined_labels_iter1/labels.parquet
    - artifacts/refined_labels_iter2/labels.parquet
    - artifacts/refined_labels_iter3/labels.parquet
    - artifacts/review/corrections.parquet
    - ml/stages/zipformer.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/refinement/guards.py
    - ml/refinement/settings.py
    - ml/evaluation
    - ml/stages/starting.py
    - ml/stages/last_pass.py
    params:
    - refinement.encoder
    - refinement.rounds
    outs:
    - artifacts/best_zipformer
  refinement_report:
    desc: What each round did to each corpus and slice.
    cmd: ethai stage refinement_report
    deps:
    - artifacts/raw_corpora
    - artifacts/refined_labels_iter1/decisions.parquet
    - artifacts/refined_labels_iter2/decisions.parquet
    - artifacts/refined_labels_iter3/decisions.parquet
    - artifacts/zipformer_iter0
    - artifacts/zipformer_iter1
    - artifacts/zipformer_iter2
    - artifacts/zipformer_iter3
    - artifacts/best_zipformer
    - ml/stages/evidence.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/checks.py
    - ml/refinement
    - ml/evaluation
    - ml/reports
    params:
    - refinement.strategy
    - refinement.threshold
    outs:
    - artifacts/refinement_report
    - reports/refinement.html
    - reports/refinement.json
  base_llm:
    desc: The LLM, before it has heard anything.
    cmd: ethai stage base_llm
    deps:
    - artifacts/demo_corpus/text.txt
    - ml/stages/speech_llm.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/speech_llm
    - ml/compression/frames.py
    - ml/compression/strategies.py
    - ml/evaluation
    params:
    - seed
    - llm
    - speech_llm.instruction
    outs:
    - artifacts/base_llm
  aligned_adapter:
    desc: 'Stage 1: the adapter and projector, trained for the frozen LLM.'
    cmd: ethai stage aligned_adapter --unset speech_llm.chat_template,augmentation
    deps:
    - artifacts/best_zipformer
    - artifacts/base_llm
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/dev
    - artifacts/raw_corpora/train/weights.json
    - ml/stages/speech_llm.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/speech_llm
    - ml/compression/frames.py
    - ml/compression/strategies.py
    - ml/evaluation
    params:
    - seed
    - speech_llm.instruction
    - speech_llm.adapter
    - speech_llm.hints
    - speech_llm.warm_start
    - speech_llm.alignment_weight
    - speech_llm.stage1
    outs:
    - artifacts/aligned_adapter
  lora_model:
    desc: 'Stage 2: aligned_adapter, trained on with LoRA in the LLM.'
    cmd: ethai stage lora_model --unset augmentation
    deps:
    - artifacts/aligned_adapter
    - artifacts/best_zipformer/labels.parquet
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/dev
    - artifacts/raw_corpora/train/weights.json
    - ml/stages/speech_llm.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/speech_llm
    - ml/compression/frames.py
    - ml/compression/strategies.py
    - ml/evaluation
    params:
    - seed
    - speech_llm.alignment_weight
    - speech_llm.lora
    - speech_llm.stage2
    - speech_llm.draft_bonus
    outs:
    - artifacts/lora_model
  theta_sweep_report:
    desc: Frames kept, CER, speed-up and memory on dev at each θ, and the choice.
    cmd: ethai stage theta_sweep_report --unset augmentation
    deps:
    - artifacts/lora_model
    - artifacts/best_zipformer/labels.parquet
    - artifacts/raw_corpora/train/clips.parquet
    - artifacts/raw_corpora/dev
    - artifacts/raw_corpora/train/weights.json
    - ml/stages/compression.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/speech_llm
    - ml/compression/frames.py
    - ml/compression/strategies.py
    - ml/evaluation
    - ml/stages/speech_llm.py
    - ml/stages/modes.py
    - ml/compression
    - ml/reports/plots.py
    params:
    - seed
    - compression
    - speech_llm
    outs:
    - artifacts/theta_sweep_report
  compressed_model:
    desc: The model that was trained for the chosen θ.
    cmd: ethai stage compressed_model
    deps:
    - artifacts/theta_sweep_report/chosen
    - ml/stages/compression.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/speech_llm
    - ml/compression/frames.py
    - ml/compression/strategies.py
    - ml/evaluation
    - ml/stages/speech_llm.py
    - ml/stages/modes.py
    - ml/compression
    - ml/reports/plots.py
    outs:
    - artifacts/compressed_model
  baseline_models:
    desc: The systems that the run is compared with, each at one revision.
    cmd: ethai stage baseline_models
    deps:
    - artifacts/raw_corpora/clips.parquet
    - ml/stages/anchor.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/stages/starting.py
    - ml/evaluation
    - ml/whisper
    params:
    - language
    - baselines
    outs:
    - artifacts/baseline_models
  evaluation_report:
    desc: Every round, system and baseline, scored on dev and each test set.
    cmd: ethai stage evaluation_report
    deps:
    - artifacts/raw_corpora
    - artifacts/refined_labels_iter1
    - artifacts/refined_labels_iter2
    - artifacts/refined_labels_iter3
    - artifacts/zipformer_iter0
    - artifacts/zipformer_iter1
    - artifacts/zipformer_iter2
    - artifacts/zipformer_iter3
    - artifacts/anchor_model
    - artifacts/best_zipformer
    - artifacts/aligned_adapter
    - artifacts/lora_model
    - artifacts/compressed_model
    - artifacts/baseline_models
    - artifacts/refinement_report
    - artifacts/theta_sweep_report
    - ml/stages/evaluation.py
    - ml/stages/pool.py
    - ml/stages/keyed.py
    - ml/stages/examples.py
    - ml/corpora/paths.py
    - ml/corpora/rows.py
    - ml/stages/streams.py
    - ml/stages/passes.py
    - ml/stages/locating.py
    - ml/audio
    - ml/text
    - ml/models
    - ml/training
    - ml/zipformer
    - ml/speech_llm
    - ml/compression/frames.py
    - ml/compression/strategies.py
    - ml/evaluation
    - ml/whisper
    - ml/reports
    params:
    - baselines
    - compression.draft
    outs:
    - artifacts/evaluation_report
    - reports/index.html
    - reports/summary.json
