"""Rewrites the recording in examples/mel_spectrogram, and the decibels that real PyTorch finds in it.

The filters are those of transformers, which follows torchaudio. All is computed in float64.
"""

import wave
from pathlib import Path

import numpy as np
import torch
from transformers.audio_utils import mel_filter_bank

FOLDER = Path(__file__).parent.parent / "examples" / "mel_spectrogram"
RATE = 12000
# What the example chooses at that rate.
N_FFT, HOP, WINDOW, BANDS = 1024, 120, 300, 80


def main() -> None:
    torch.manual_seed(0)
    time = torch.arange(2000, dtype=torch.float64) / RATE
    tones = torch.stack([torch.sin(2 * torch.pi * 440 * time), torch.sin(2 * torch.pi * 12000 * time**2)], dim=1)
    stereo = ((0.4 * tones + 0.05 * torch.randn_like(tones)) * 32768).round().to(torch.int16)
    with wave.open(str(FOLDER / "recording.wav"), "wb") as file:
        file.setparams((2, 2, RATE, 0, "NONE", ""))
        file.writeframes(stereo.numpy().astype("<i2").tobytes())

    samples, window = (stereo.double() / 32768).mean(dim=1), torch.hann_window(WINDOW, dtype=torch.float64)
    power = torch.stft(samples, N_FFT, HOP, WINDOW, window, return_complex=True).abs().square()
    filters = torch.from_numpy(mel_filter_bank(N_FFT // 2 + 1, BANDS, 0.0, RATE / 2, RATE, mel_scale="htk"))
    np.save(FOLDER / "pytorch.npy", (10 * (filters.T @ power).clamp_min(1e-10).log10()).float().numpy())


if __name__ == "__main__":
    main()
