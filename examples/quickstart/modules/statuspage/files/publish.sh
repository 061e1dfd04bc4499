#!/bin/sh
# Publishes src/ as public/. Each file is renamed into place, so no reader sees half of one.
set -eu

mkdir -p public
for file in style.css index.html; do
  echo "publishing $file"
  cp "src/$file" "public/.$file.new"
  mv "public/.$file.new" "public/$file"
  sleep 1 # stands in for an upload, and gives you time to watch the run
done
