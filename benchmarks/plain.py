"""What the training benchmark compares with: cross-validation as a PyTorch user writes it.

    python benchmarks/plain.py DATASET_FOLDER SETTINGS.json OUTPUT_FOLDER

A Dataset held in memory, per-sample transforms, a DataLoader, fp32 and torch's defaults. It takes
its numbers from the recipe that Sensemble runs, and saves each fold's weights and probabilities.
"""

import json
import math
import sys
from pathlib import Path

import numpy as np
import plain_transforms
import torch
import torch.nn.functional as F
from plain_conv_transformer import ConvTransformer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import DataLoader

from sensemble.data.dataset import Dataset
from sensemble.trainers.models.layers import Padding


class Clips(torch.utils.data.Dataset):
    def __init__(self, clips: list[np.ndarray], labels: np.ndarray, settings: dict, train: bool):
        self.clips, self.labels, self.settings, self.train = clips, labels, settings, train
        self.rng = np.random.default_rng(0)

    def __len__(self) -> int:
        return len(self.clips)

    def __getitem__(self, row: int) -> tuple[Tensor, int]:
        prepare = self.picture if self.settings["model"]["kind"] == "timm" else self.skeleton
        return prepare(self.clips[row].astype(np.float32)), self.labels[row]

    def picture(self, x: np.ndarray) -> Tensor:
        x = (x - x.mean(axis=(0, 2), keepdims=True)) / (x.std(axis=(0, 2), keepdims=True) + 1e-6)
        augment = self.settings["augment"]
        if self.train:
            names = self.rng.permutation(list(augment["transforms"])[: augment["enabled"]])
            for name in names[: self.rng.integers(augment["chain"] + 1)]:
                x = getattr(plain_transforms, name)(x, self.rng, augment["transforms"][name])
        picture = torch.from_numpy(x).transpose(0, 1)[None]
        return F.interpolate(picture, self.settings["features"]["resize"], mode="bilinear")[0]

    def skeleton(self, x: np.ndarray) -> Tensor:
        for name, options in self.settings["augment"]["raw"].items() if self.train else ():
            if self.rng.random() < options["chance"]:
                blank = {"blank": np.nan} if name == "time_mask" else {}
                x = getattr(plain_transforms, name)(x, self.rng, options, **blank)
        x = x - np.nanmean(x, axis=(0, 1))
        x = (x / np.sqrt(np.nanmean(x**2))).reshape(len(x), -1)
        ahead = np.pad(x, ((0, 2), (0, 0)), constant_values=np.nan)
        return torch.from_numpy(np.nan_to_num(np.hstack([x, ahead[1:-1] - x, ahead[2:] - x])))


def collate(samples: list[tuple[Tensor, int]]) -> tuple[Tensor, Tensor, np.ndarray]:
    clips, labels = zip(*samples, strict=True)
    return pad_sequence(clips, True), torch.tensor(labels), np.array([len(clip) for clip in clips])


class Network(nn.Module):
    def __init__(self, options: dict, example: Tensor, classes: int) -> None:
        super().__init__()
        self.on_pictures = options["kind"] == "timm"
        if self.on_pictures:
            import timm

            self.body = timm.create_model(
                options["backbone"], options["pretrained"], in_chans=len(example), num_classes=0
            )
            width = self.body.num_features
        else:
            self.body = ConvTransformer(example.shape[1], options)
            width = 2 * options["width"]
        self.head = nn.Sequential(nn.Dropout(options["dropout"]), nn.Linear(width, classes))

    def forward(self, x: Tensor, lengths: np.ndarray) -> tuple[Tensor, Tensor]:
        if self.on_pictures:
            embeddings = self.body(x)
        else:
            padding = Padding.from_lengths(lengths, x.shape[1], x.device)
            embeddings = padding.mean(self.body(x, padding))
        return self.head(embeddings), embeddings


def mixed(x: Tensor, options: dict, rng: np.random.Generator) -> tuple[Tensor, float]:
    luck = rng.random()
    if luck < options["mixup"]:
        share = rng.beta(options["mixup_alpha"], options["mixup_alpha"])
        return share * x + (1 - share) * x.roll(1, 0), share
    if luck < options["mixup"] + options["cutmix"]:
        width = int(x.shape[2] * (1 - rng.beta(options["cutmix_alpha"], options["cutmix_alpha"])))
        start = rng.integers(x.shape[2] - width + 1)
        x[:, :, start : start + width] = x[:, :, start : start + width].roll(1, 0)
        return x, 1 - width / x.shape[2]
    return x, 1.0


def triplet(embeddings: Tensor, labels: Tensor, margin: float) -> Tensor:
    unit, same = F.normalize(embeddings), labels[:, None] == labels
    distance = (2 - 2 * unit @ unit.T).clamp(min=1e-12).sqrt()
    positive = same & ~torch.eye(len(same), dtype=torch.bool, device=same.device)
    farthest = distance.masked_fill(~positive, -math.inf).amax(dim=1)
    terms = F.relu(farthest - distance.masked_fill(same, math.inf).amin(dim=1) + margin)
    return terms.sum() / (terms > 0).sum().clamp(min=1)


def fit(train: Clips, valid: Clips, classes: int) -> tuple[nn.Module, np.ndarray]:
    settings, rng = train.settings, np.random.default_rng(0)
    epochs, steering, losses = settings["epochs"], settings["optimizer"], settings["loss"]
    loading = {"batch_size": settings["batch_size"], "collate_fn": collate}
    # On two cores, loader processes would only take time from the network.
    batches = DataLoader(train, shuffle=True, **loading)
    valid_batches = DataLoader(valid, **loading)
    model = Network(settings["model"], valid[0][0], classes)
    groups = [
        {"params": [weight for weight in model.parameters() if weight.ndim > 1]},
        {
            "params": [weight for weight in model.parameters() if weight.ndim <= 1],
            "weight_decay": 0,
        },
    ]
    optimizer = torch.optim.AdamW(groups, steering["lr"], weight_decay=steering["weight_decay"])
    steps = epochs * len(batches)
    warmup = int(min(steering["warmup_epochs"] * len(batches), steps / 3))

    def rate(step: int) -> float:
        if step < warmup:
            return (step + 1) / warmup
        return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2

    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, rate)
    smoothing = losses["cross_entropy"]["label_smoothing"]
    for epoch in range(epochs):
        model.train()
        for x, y, lengths in batches:
            x, share = mixed(x, settings["mixing"], rng)
            logits, embeddings = model(x, lengths)
            loss = share * F.cross_entropy(logits, y, label_smoothing=smoothing)
            loss += (1 - share) * F.cross_entropy(logits, y.roll(1), label_smoothing=smoothing)
            if term := losses.get("triplet"):
                loss += term["weight"] * triplet(embeddings, y, term["margin"])
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), steering["clip"])
            optimizer.step()
            schedule.step()
        if (epochs - 1 - epoch) % math.ceil(epochs / settings["validations"]) == 0:
            model.eval()
            with torch.no_grad():
                outputs = [model(x, lengths)[0] for x, _, lengths in valid_batches]
    return model, torch.cat(outputs).softmax(dim=1).numpy()


def main() -> None:
    folder, settings_file, output = map(Path, sys.argv[1:4])
    data, settings = Dataset(folder), json.loads(settings_file.read_text())
    clips = [np.array(*data.clips[row].values()) for row in range(len(data))]
    torch.manual_seed(settings["seed"])
    scores = []
    for fold in data.folds:
        train, valid = (
            Clips([clips[row] for row in rows], data.labels[rows], settings, rows is fold.train)
            for rows in (fold.train, fold.valid)
        )
        model, probabilities = fit(train, valid, len(data.classes))
        torch.save(model.state_dict(), output / f"weights-{fold.index}.pt")
        np.save(output / f"oof-{fold.index}.npy", probabilities)
        scores.append(float((probabilities.argmax(axis=1) == valid.labels).mean()))
    print(json.dumps({"folds": scores}))


if __name__ == "__main__":
    main()
