#!/usr/bin/env bash
# Downloads openai-community/gpt2 (550 MB) to TENON_GPT2_DIR, or else to the user's cache, where
# tenon-gpt2 and the tests look. A download resumes, and gets its name only once its checksum is
# right. HF_ENDPOINT names a mirror of the model hub.
set -euo pipefail

folder=${TENON_GPT2_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/tenon-gpt2}
folder=${folder/#\~\//$HOME/}
revision=607a30d783dfa663caf39e06633721c8d4cfcd7e
url=${HF_ENDPOINT:-https://huggingface.co}/openai-community/gpt2/resolve/$revision

fail() {
  echo "fetch-gpt2: $*" >&2
  exit 1
}

has_checksum() { [[ -f $1 && $(sha256sum <"$1") == "$2 "* ]]; }

# In a subshell, whose end gives up the lock that keeps two runs off one partial file.
download() (
  local name=$1 checksum=$2 file=$folder/$1
  mkdir -p -- "$folder"
  exec 9<"$folder"
  flock 9
  [[ -e $file ]] && return
  if ! has_checksum "$file.part" "$checksum"; then
    echo "Fetching $name into $folder"
    local meter=--no-progress-meter
    [[ -t 2 ]] && meter=--progress-bar
    local get=(curl --fail --location --retry 3 --connect-timeout 30 --speed-time 300 "$meter"
      --output "$file.part" --url "$url/$name")
    "${get[@]}" --continue-at - || {
      # Status 33 says that the server cannot resume.
      (($? == 33)) && "${get[@]}"
    } || fail "could not download $url/$name. Run this again to resume."
    if ! has_checksum "$file.part" "$checksum"; then
      rm -f -- "$file.part"
      fail "$url/$name came with the wrong checksum, and was discarded."
    fi
  fi
  mv -- "$file.part" "$file"
)

fetch() {
  if [[ ! -e $folder/$1 ]]; then
    download "$1" "$2"
  elif ! has_checksum "$folder/$1" "$2"; then
    # It may be a model of the user's own, so it is not overwritten.
    fail "$folder/$1 is damaged or is another model's. Remove it, or set TENON_GPT2_DIR."
  fi
}

fetch config.json 0daed7749b4f02b8f76240d5444551d7b08712dab4d0adb8239c56ba823bb7b4
fetch vocab.json 196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783
fetch merges.txt 1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5
fetch model.safetensors 248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707
