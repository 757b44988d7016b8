#include "analysis/known_modules.h"

#include <string.h>

/* Each name is followed by a space. */

/* From 2.7 on, less some long-gone names that a program is likelier to have taken for itself. */
static const char standard_modules[] =
    "__future__ _abcoll _aix_support _android_support _apple_support _ast_unparse _bootlocale "
    "_collections_abc _colorize _compat_pickle _compression _dummy_thread _ios_support "
    "_LWPCookieJar _markupbase _missing_stdlib_info _MozillaCookieJar _opcode_metadata "
    "_osx_support _py_abc _py_warnings _pydatetime _pydecimal _pyio _pylong _pyrepl _sitebuiltins "
    "_strptime _threading_local _weakrefset abc aifc annotationlib anydbm argparse ast asynchat "
    "asyncio asyncore atexit base64 BaseHTTPServer bdb binhex bisect bsddb bz2 calendar cgi "
    "CGIHTTPServer cgitb cmd code codecs codeop collections colorsys compileall compression "
    "concurrent ConfigParser contextlib contextvars Cookie cookielib copy copy_reg copyreg "
    "cProfile crypt csv ctypes curses dataclasses datetime dbhash dbm decimal difflib dis "
    "distutils doctest DocXMLRPCServer dumbdbm dummy_thread dummy_threading email encodings "
    "ensurepip enum filecmp fileinput fnmatch fractions ftplib functools genericpath getopt "
    "getpass gettext glob graphlib gzip hashlib heapq hmac html htmlentitydefs htmllib HTMLParser "
    "http httplib idlelib imaplib imghdr imp importlib inspect io ipaddress json keyword lib2to3 "
    "linecache locale logging lzma mailbox mailcap markupbase mimetools mimetypes modulefinder "
    "multiprocessing netrc nntplib ntpath nturl2path numbers opcode operator optparse os pathlib "
    "pdb pickle pickletools pipes pkgutil platform plistlib popen2 poplib posixpath pprint "
    "profile profiling pstats pty py_compile pyclbr pydoc pydoc_data Queue queue quopri random re "
    "repr reprlib rfc822 rlcompleter robotparser runpy sched secrets selectors sgmllib shelve "
    "shlex shutil signal SimpleHTTPServer SimpleXMLRPCServer site smtpd smtplib sndhdr socket "
    "socketserver SocketServer sqlite3 sre sre_compile sre_constants sre_parse ssl stat "
    "statistics string StringIO stringprep struct subprocess sunau symtable sysconfig tabnanny "
    "tarfile telnetlib tempfile textwrap threading timeit tkinter token tokenize tomllib trace "
    "traceback tracemalloc tty turtle types typing unittest urllib urllib2 urlparse UserDict "
    "UserList UserString uu uuid venv warnings wave weakref webbrowser whichdb wsgiref xdrlib xml "
    "xmllib xmlrpc xmlrpclib zipapp zipfile zipimport zoneinfo ";

static const char common_libraries[] =
    "_distutils_hack _pytest absl accelerate aiobotocore aiodns aiofiles aiohappyeyeballs aiohttp "
    "aiokafka aiomysql aioredis aiosignal aiosqlite airflow alembic allauth altair amqp "
    "annotated_doc annotated_types anthropic anyio apscheduler arrow asgiref astroid astropy "
    "async_timeout asyncpg attr attrs authlib autobahn azure babel bcrypt billiard bleach blinker "
    "bokeh boto boto3 botocore bottle bs4 bson cachetools cassandra catboost cattrs celery "
    "certifi cffi channels chardet charset_normalizer cheroot cherrypy click clickhouse_connect "
    "clickhouse_driver cloudpickle colorama comm confluent_kafka corsheaders coverage "
    "cryptography cupy cv2 cycler Cython dagster daphne dash dask datadog datasets dateutil "
    "ddtrace debug_toolbar decorator deepspeed deprecated diffusers dill distributed django "
    "django_filters django_redis dns docker docutils dotenv dramatiq duckdb elastic_transport "
    "elasticsearch email_validator engineio eventlet execnet faker falcon fastapi fastparquet "
    "filelock fire flask flask_cors flask_login flask_restful flask_sqlalchemy flax fontTools "
    "frozenlist fsspec functorch gensim geopandas gevent gmpy2 google googleapiclient gradio "
    "granian graphene graphql greenlet grpc gunicorn h11 h2 h5py hiredis hpack html5lib httpcore "
    "httplib2 httptools httpx huey huggingface_hub hydra hypercorn hypothesis idna imageio "
    "importlib_metadata importlib_resources iniconfig ipykernel IPython isodate itsdangerous jax "
    "jaxlib jedi jinja2 jmespath joblib jose jsonschema jupyter_client jupyter_core jwt kafka "
    "keras kiwisolver kombu kubernetes langchain langchain_core lightgbm lightning litestar "
    "llvmlite loguru lxml mako markdown markdown_it markupsafe marshmallow matplotlib mlflow mock "
    "more_itertools motor mpi4py mpmath msgpack msgspec multidict mysql MySQLdb narwhals networkx "
    "newrelic nltk numba numexpr numpy oauthlib omegaconf onnx onnxruntime openai openpyxl "
    "opentelemetry optree optuna orjson packaging pandas paramiko parso passlib peewee pendulum "
    "pika PIL pip pkg_resources platformdirs plotly pluggy polars prefect prometheus_client "
    "prompt_toolkit propcache proto protobuf psutil psycopg psycopg2 psycopg_pool pyarrow pyasn1 "
    "pycparser pydantic pydantic_core pydantic_settings pygments pymemcache pymongo pymysql "
    "pyparsing pyramid pyspark pytest pytest_asyncio pytest_cov pytest_django python_multipart "
    "pytorch_lightning pytz quart ray redis referencing regex requests rest_framework rich rq rsa "
    "ruamel s3fs s3transfer safetensors sanic scipy scrapy seaborn sentencepiece sentry_sdk "
    "setuptools shapely simplejson six skimage sklearn sniffio socketio sortedcontainers "
    "soupsieve spacy sqlalchemy sqlmodel sqlparse starlette statsmodels strawberry streamlit "
    "structlog sympy tabulate tenacity tensorboard tensorflow threadpoolctl tiktoken tokenizers "
    "toml tomli tomlkit toolz torch torchaudio torchgen torchvision tornado tortoise tqdm "
    "traitlets transformers trio triton twisted typer typing_extensions typing_inspection tzlocal "
    "ujson urllib3 uvicorn uvloop vine vllm waitress wandb watchdog watchfiles webob websocket "
    "websockets werkzeug whitenoise wrapt wsproto wtforms xarray xdist xgboost xlsxwriter yaml "
    "yarl zipp zmq zope ";

static bool is_listed(const char *list, const char *name, size_t length)
{
    for (const char *end; (end = strchr(list, ' ')); list = end + 1)
        if ((size_t)(end - list) == length && memcmp(list, name, length) == 0)
            return true;
    return false;
}

bool module_is_standard(const char *name, size_t length)
{
    return is_listed(standard_modules, name, length);
}

bool module_is_common_library(const char *name, size_t length)
{
    return is_listed(common_libraries, name, length);
}
