"""The standard library and NumPy."""

from __future__ import annotations

from torchlint.knowledge.traits import Table
from torchlint.knowledge.traits import Trait as T

ALIASES = {
    "typing_extensions": "typing",
    "numpy.random.mtrand": "numpy.random",
    "_pickle": "pickle",
    "cPickle": "pickle",
    "os.sys": "sys",
    "posixpath": "os.path",
}

PYTHON_2_BUILTINS = {"xrange": "range", "raw_input": "input", "unicode": "str"}
MAPPINGS = frozenset({"builtins.dict", "collections.OrderedDict"})
BINDINGS = {
    "builtins.staticmethod": "static",
    "builtins.classmethod": "class",
    "builtins.property": "property",
    "functools.cached_property": "property",
}
"""How each decorator binds a method."""

SWITCH_ACTIONS = frozenset(
    {"append_const", "count", "help", "negatable", "store_const", "store_false", "store_true", "version"}
)
"""The actions of argparse that take no word."""
SWITCH_VALUES = {"store_true": True, "store_false": False}
ARGPARSE_NAMES = {
    "argparse.BooleanOptionalAction": "negatable",
    "argparse.ONE_OR_MORE": "+",
    "argparse.OPTIONAL": "?",
    "argparse.REMAINDER": "...",
    "argparse.ZERO_OR_MORE": "*",
    **{f"builtins.{name}": name for name in ("bool", "float", "int", "str")},
}
"""What the names that an option's definition may use stand for."""

INERT_METHODS = frozenset(
    {
        *("items", "keys", "values", "get", "copy", "format", "join", "split", "strip", "replace", "lower", "upper"),
        *("startswith", "endswith", "astype", "size", "dim", "numel", "zero_grad", "flush", "close"),
    }
)
"""Methods that, on an unknown value, are taken for those of a string, a container, an array or an optimizer."""

ARRAY_MAKERS = ("numpy.", "scipy.", "pandas.", "sklearn.", "torch.Tensor.numpy", "torch.Tensor.tolist")

SHOWING_METHODS = frozenset({"format", "info", "debug", "warning"})
SHOWING_FUNCTIONS = frozenset({"builtins.print", "builtins.str", "logging.info", "logging.debug", "logging.warning"})

TABLE: Table = {
    (T.READS_CLOCK,): """
        time.{time,clock,perf_counter,monotonic,time_ns,perf_counter_ns,monotonic_ns} timeit.default_timer
        datetime.datetime.{now,utcnow,today} cv2.getTickCount
    """,
    (T.WAITS, T.RETURNS_PLAIN): "time.sleep builtins.input",
    (T.LAUNCHES_PROCESS, T.RETURNS_PLAIN): """
        subprocess.{run,call,check_call,check_output,Popen,getoutput,getstatusoutput}
        os.{system,popen,exec*,spawn*,posix_spawn}
    """,
    (T.LAUNCHES_PROCESS,): """
        multiprocessing.{Process,Pool,get_context,pool.Pool} concurrent.futures.ProcessPoolExecutor
    """,
    (T.EXITS,): "sys.exit os._exit os.abort builtins.{exit,quit}",
    (T.SEEDS_PYTHON, T.RETURNS_PLAIN): "random.{seed,setstate}",
    (T.SEEDS_NUMPY, T.RETURNS_PLAIN): "numpy.random.{seed,set_state}",
    (T.DRAWS_PYTHON, T.RETURNS_PLAIN): "random.shuffle",
    (T.DRAWS_PYTHON, T.IS_HARMLESS): "random.sample",
    (T.DRAWS_PYTHON, T.DRAWS_ONE_VALUE, T.IS_HARMLESS): "random.{choice,choices}",
    (T.DRAWS_PYTHON, T.DRAWS_ONE_VALUE, T.RETURNS_PLAIN): """
        random.{random,randint,randrange,getrandbits,uniform,gauss,normalvariate,betavariate,expovariate,triangular}
    """,
    (T.DRAWS_NUMPY, T.RETURNS_PLAIN): """
        numpy.random.{rand,randn,random,random_sample,ranf,sample,choice,shuffle,permutation,normal,uniform,beta,
        binomial,poisson,exponential,gamma,dirichlet,multinomial,multivariate_normal,standard_normal,laplace,
        lognormal,geometric,gumbel,random_integers}
    """,
    (T.DRAWS_NUMPY, T.DRAWS_ONE_VALUE, T.RETURNS_PLAIN): "numpy.random.randint",
    (T.RETURNS_PLAIN,): """
        {numpy,math,os,sys,re,json,csv,glob,shutil,logging,warnings,time,datetime,random,string,pathlib,io,codecs,
        gzip,zipfile,tarfile,tempfile,hashlib,uuid,socket,platform,pprint,textwrap,statistics,struct,base64,urllib,
        gc,traceback,fnmatch,configparser,errno,subprocess,shlex,locale,getpass,resource,ast,unicodedata,argparse}.*
        builtins.{print,open,repr,format,str,bytes,int,float,bool,complex,round,ord,chr,hex,bin,divmod}
    """,
    (T.RETURNS_PLAIN, T.IGNORES_VALUES): "builtins.{len,id,hash,callable,issubclass,dir,slice} inspect.*",
    (T.IS_HARMLESS,): """
        {typing,abc,enum,dataclasses,pickle,itertools,operator,collections,contextlib,copy,types,numbers,pdb}.*
        functools.{wraps,lru_cache,cache,total_ordering,update_wrapper} builtins.* unittest.* __future__.*
        multiprocessing.{set_start_method,freeze_support,cpu_count} signal.signal atexit.register
    """,
    (T.IS_PLAIN_BASE, T.IS_HARMLESS): """
        builtins.{object,dict,list,tuple,Exception} abc.ABC typing.{Generic,NamedTuple,Protocol}
        collections.OrderedDict contextlib.ContextDecorator
    """,
    (T.RETURNS_ARGUMENT,): "contextlib.closing builtins.{iter,reversed,sorted} itertools.{cycle,islice}",
}
