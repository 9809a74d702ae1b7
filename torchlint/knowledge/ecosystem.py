"""Frameworks and other libraries that PyTorch programs use."""

from __future__ import annotations

import re

from torchlint.knowledge.traits import Table
from torchlint.knowledge.traits import Trait as T

ALIASES = {
    "pytorch_lightning": "lightning",
    "lightning_fabric": "lightning",
    "lightning.pytorch": "lightning",
    "lightning.fabric": "lightning",
    "lightning.core": "lightning",
    "lightning.lightning": "lightning",
    "lightning.trainer": "lightning",
    "lightning.utilities": "lightning",
    "lightning.seed": "lightning",
    "pytorch_transformers": "transformers",
    "pytorch_pretrained_bert": "transformers",
    "transformers.trainer": "transformers",
    "transformers.trainer_utils": "transformers",
    "transformers.modeling_utils": "transformers",
    "transformers.Seq2SeqTrainer": "transformers.Trainer",
    "transformers.Seq2SeqTrainingArguments": "transformers.TrainingArguments",
    "trl.SFTTrainer": "transformers.Trainer",
    "trl.DPOTrainer": "transformers.Trainer",
    "tqdm.auto": "tqdm",
    "tqdm.autonotebook": "tqdm",
    "tqdm.notebook": "tqdm",
    "timm.models.create_model": "timm.create_model",
    "timm.models.layers": "timm.layers",
    "gymnasium": "gym",
    "rich_click": "click",
}

HOOKS: dict[str, dict[str, bool]] = {
    "lightning.LightningModule": {
        "prepare_data": True,
        "setup": True,
        "configure_optimizers": True,
        "train_dataloader": True,
        "on_train_start": True,
        "on_train_epoch_start": True,
        "training_step": True,
        "on_train_batch_end": True,
        "validation_step": False,
        "on_validation_epoch_end": False,
        "on_train_epoch_end": True,
        "test_step": False,
        "predict_step": False,
    },
    "lightning.LightningDataModule": {"prepare_data": True, "setup": True, "train_dataloader": True},
    "transformers.Trainer": {"compute_loss": True, "training_step": True},
}
"""The methods that a framework calls on its subclasses, in order, and whether grad is on in each."""

SIGN_OF_PYTORCH = re.compile(
    r"torch|cuda\b|CUDA_|\.eval\(\)"
    r"|(?:import|from) (?:lightning|transformers|diffusers|accelerate|timm|peft|trl|stable_baselines3)\b"
)
"""Something that the text of any program which uses PyTorch has, in some file."""

START_CUDA_ON_IMPORT = frozenset({"bitsandbytes"})
SACRED_EXPERIMENT = "sacred.Experiment"
"""As decorators, its methods leave grad mode alone."""
LIGHTNING_LOGGERS = frozenset({"log", "log_dict", "save_hyperparameters"})
"""Methods of Lightning's base classes that only read what they are given."""

FORWARD_METHODS = frozenset(
    {
        *("forward", "forward_features", "features", "encode_image", "encode_text", "get_image_features"),
        *("get_text_features", "encoder", "decoder", "backbone", "classifier"),
    }
)
"""Methods and parts of a library's model that run its layers and leave grad mode alone."""

TABLE: Table = {
    (T.SEEDS_TORCH, T.SEEDS_CUDA, T.SEEDS_NUMPY, T.SEEDS_PYTHON, T.RETURNS_PLAIN): """
        lightning.{seed_everything,Fabric.seed_everything} transformers.{set_seed,enable_full_determinism}
        accelerate.utils.set_seed trl.set_seed torch_geometric.seed_everything ignite.utils.manual_seed
        monai.utils.set_determinism timm.utils.random_seed
    """,
    (T.HAS_DEFAULT_SEED,): """
        lightning.{seed_everything,Fabric.seed_everything} monai.utils.set_determinism timm.utils.random_seed
    """,
    (T.SEEDS_TORCH, T.SEEDS_CUDA, T.SEEDS_NUMPY, T.SEEDS_PYTHON, T.HAS_DEFAULT_SEED, T.RETURNS_OBJECT): """
        transformers.Trainer trl.PPOTrainer
    """,
    (T.SEEDS_ON_REQUEST, T.DRAWS_TORCH, T.RETURNS_OBJECT): "stable_baselines3.{A2C,DDPG,DQN,PPO,SAC,TD3}",
    (T.TRAINS,): "transformers.Trainer.train stable_baselines3.{A2C,DDPG,DQN,PPO,SAC,TD3}.learn trl.PPOTrainer.step",
    (T.DIFFERENTIATES,): "accelerate.Accelerator.backward lightning.Fabric.backward",
    (T.STARTS_CUDA, T.RETURNS_OBJECT): "transformers.TrainingArguments",
    (T.RETURNS_OBJECT,): "transformers.pipeline sacred.Experiment",
    (T.RETURNS_OBJECT, T.JOINS_RANKS): "accelerate.Accelerator lightning.{Trainer,Fabric}",
    (T.RETURNS_TENSOR,): """
        accelerate.Accelerator.{gather,gather_for_metrics,reduce,pad_across_processes} einops.* kornia.*
        torch_scatter.* torch_geometric.{utils,nn}.* pytorch_msssim.* timm.utils.accuracy horovod.torch.allreduce
    """,
    (T.RETURNS_TENSOR, T.IS_HEAVY): "flash_attn.* xformers.ops.*",
    (T.RETURNS_ARGUMENT,): """
        tqdm.{tqdm,tqdm_notebook} rich.progress.track accelerate.Accelerator.unwrap_model
        peft.PeftModel.from_pretrained apex.parallel.{DistributedDataParallel,convert_syncbn_model}
    """,
    (T.RETURNS_ARGUMENT, T.DRAWS_TORCH): "peft.get_peft_model",
    (T.MAKES_MODULE, T.HAS_WEIGHTS): """
        transformers.{AutoModel*,*Model,*For[A-Z]*,*WithProjection}.from_pretrained
        diffusers.{*Model,Autoencoder*}.from_pretrained transformers.PreTrainedModel
    """,
    (T.MAKES_MODULE, T.HAS_WEIGHTS, T.DRAWS_TORCH): """
        transformers.{*Model,*For[A-Z]*,AutoModel*.from_config} diffusers.*Model
        torch_geometric.nn.{*Conv,Linear} dgl.nn.*Conv
    """,
    (T.MAKES_MODULE, T.HAS_WEIGHTS, T.DRAWS_TORCH, T.IS_PRETRAINED_ON_REQUEST): "timm.create_model",
    (T.MAKES_MODULE,): """
        lightning.LightningModule torch_geometric.nn.{MessagePassing,conv.MessagePassing} timm.layers.DropPath
        einops.layers.torch.* timm.loss.*
    """,
    (T.MAKES_LOADER,): "torch_geometric.{data,loader}.*Loader monai.data.DataLoader dgl.dataloading.*Loader",
    (T.MAKES_OPTIMIZER,): """
        transformers.{AdamW,Adafactor,optimization.AdamW} bitsandbytes.optim.* apex.optimizers.* timm.optim.*
    """,
    (T.DRAWS_NUMPY, T.IS_HARMLESS): "sklearn.model_selection.train_test_split sklearn.utils.shuffle",
    (T.CALLS_BACK,): "absl.app.run typer.run asyncio.run",
    (T.IS_HARMLESS,): """
        transformers.DataCollator* hydra.main click.* typer.* gin.configurable
        {transformers,peft,datasets,diffusers,timm,accelerate,ogb,gym,dgl,
        torch_geometric,torchtext,torchmetrics,omegaconf,easydict,yacs,joblib,dill,safetensors,huggingface_hub,pytest,
        albumentations,numba,lightning,ml_collections,munch,addict,stable_baselines3,evaluate}.*
    """,
    (T.RETURNS_PLAIN,): """
        {scipy,sklearn,skimage,pandas,matplotlib,pylab,seaborn,PIL,cv2,imageio,h5py,yaml,toml,tqdm,wandb,tensorboardX,
        tensorboard_logger,visdom,mlflow,loguru,termcolor,rich,tabulate,prettytable,librosa,soundfile,nltk,networkx,
        pycocotools,requests,psutil,natsort,nibabel,SimpleITK,open3d,trimesh,lmdb,progress,progressbar,absl,
        setproctitle,colorama,sentencepiece,tiktoken,jieba,sacrebleu,onnx,onnxruntime,pynvml,plyfile,faiss}.*
    """,
    (T.RETURNS_PLAIN, T.IGNORES_VALUES): "thop.* ptflops.* torchsummary.* torchinfo.* torchstat.* fvcore.nn.*",
}
