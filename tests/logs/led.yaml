task: led
dataset_path: csv
dataset_kwargs: {data_files: led.csv}
test_split: train
output_type: multiple_choice
description: system
gen_prefix: lead
doc_to_text: prompt
doc_to_choice: "{{options}}"
doc_to_target: 0
metric_list: [{metric: acc_mutual_info, aggregation: mean, higher_is_better: true}]
