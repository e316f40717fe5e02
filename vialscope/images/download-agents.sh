#!/bin/sh
# Usage: download-agents.sh ROOT NAME@VERSION...
# Unpacks each maker's npm package for this processor under ROOT, with its command on PATH.
set -eu

root=$1
shift
case $(uname -m) in
x86_64) cpu=x64 opencode_cpu=x64-baseline ;; # the other x64 build needs AVX2
aarch64) cpu=arm64 opencode_cpu=arm64 ;;
*) echo "The vendor agents are made for x86-64 and Arm only." >&2 && exit 1 ;;
esac

mkdir -p "$root/usr/local/bin"
cd "$(mktemp -d)"
for agent; do
    name=${agent%@*} version=${agent#*@}
    case $name in
    codex) command=codex package=@openai/codex@$version-linux-$cpu ;;
    claude-code) command=claude package=@anthropic-ai/claude-code-linux-$cpu@$version ;;
    opencode)
        command=opencode package=opencode-linux-$opencode_cpu@$version
        cp /usr/bin/rg "$root/usr/local/bin/"
        ;;
    esac
    folder=$root/opt/$name/$version
    mkdir -p "$folder"
    archive=$(npm pack --loglevel=error "$package")
    tar -xzf "$archive" --strip-components=1 --no-same-owner -C "$folder"
    program=$(find "$folder" -type f -name "$command" | head -n 1)
    test -n "$program" || { echo "$package holds no program named $command." >&2 && exit 1; }
    chmod -R a+rX "$folder"
    chmod a+x "$program"
    ln -s "${program#"$root"}" "$root/usr/local/bin/$command"
done
