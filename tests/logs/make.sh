set -e
model=HuggingFaceTB/SmolLM2-135M-Instruct
export_arms() {
  counterprompt audit notes.csv --prompt '{text} Is this urgent? Answer Yes or No.' --options Yes,No --limit 4 "$@"
}
export_arms --export arms.jsonl
export_arms --export led.csv --system 'You are a triage nurse.' --lead 'Answer:'
lm_eval run --model hf --model_args pretrained=$model,dtype=float32 --device cpu --apply_chat_template \
  --tasks arms.yaml,written.yaml,led.yaml --log_samples --output_path logs
greedy="--model hf/$model -M do_sample=false -M dtype=float32 --display plain"
inspect eval arms.py $greedy --max-tokens 16
inspect eval failing.py $greedy --max-tokens 4 --epochs 2 --limit 6 --no-fail-on-error --log-format json
