task: written
dataset_path: json
dataset_kwargs: {data_files: arms.jsonl}
test_split: train
output_type: generate_until
description: system
doc_to_text: prompt
doc_to_target: arm
generation_kwargs: {until: [], max_gen_toks: 16}
